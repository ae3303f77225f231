"""Annotations that are not postponed, as those of `test_registry.py` are."""

import dataclasses
import typing

import attrs
import pytest

from planpact import Actions, PlanExecutor
from tests.building import plan, run, step, uid


@pytest.mark.parametrize("decorator", [dataclasses.dataclass, attrs.define])
def test_a_class_can_name_itself_inside_an_annotation(decorator):
    @decorator
    class Tree:
        kind: typing.Literal["Tree"]
        children: list["Tree"]
        twin: typing.Optional["Tree"] = None

    actions = Actions()

    @actions.register("grow")
    def grow(tree: Tree):
        return [type(each) is Tree for each in (*tree.children, tree.twin)]

    leaf = {"kind": "Tree", "children": []}
    with PlanExecutor(actions=actions) as executor:
        result = run(executor, plan(step(1, "grow", leaf | {"children": [leaf], "twin": leaf})))
    assert result.result_payload == {uid(1): [True, True]}
