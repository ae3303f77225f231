from __future__ import annotations

import dataclasses
import enum
import functools
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal, NotRequired, TypedDict
from uuid import UUID

import attrs
import pydantic
import pytest

from planpact import Actions, PlanExecutor, StepContext, UsageError
from tests.building import codes, plan, run, step, uid


class Speed(enum.Enum):
    SLOW = "slow"


@attrs.frozen
class AttrsRefund:
    order: str
    cents: int = 5


@dataclasses.dataclass
class DataRefund:
    order: str
    cents: int = 5


class DictRefund(TypedDict):
    order: str
    cents: NotRequired[int]


class ModelRefund(pydantic.BaseModel, extra="forbid"):
    order: str
    cents: int = 5


@dataclasses.dataclass
class Tree:
    children: list[Tree] = dataclasses.field(default_factory=list)


@attrs.frozen
class Rich:
    speed: Speed
    kind: Literal["a", "b"]
    at: datetime
    day: date
    id: UUID
    price: Decimal
    tags: set[str]
    pair: tuple[int, str]
    either: str | list[str] | None
    refund: AttrsRefund | ModelRefund | None
    models: dict[str, ModelRefund]
    tree: Tree
    anything: Any


def identity_for(kind, seen):
    def handler(payload):
        seen.append(payload)
        return payload

    handler.__annotations__ = {"payload": kind, "return": kind}
    actions = Actions()
    assert actions.register("it")(handler) is handler
    return PlanExecutor(actions=actions)


@pytest.mark.parametrize("kind", [AttrsRefund, DataRefund, DictRefund, ModelRefund])
def test_schemas_come_from_annotations_and_nothing_is_coerced(kind):
    seen = []
    executor = identity_for(kind, seen)
    result = run(executor, plan(step(1, "it", {"order": "A1", "cents": 7})))
    assert seen == [kind(order="A1", cents=7)]
    assert result.result_payload == {uid(1): {"order": "A1", "cents": 7}}
    assert executor.validate(plan(step(1, "it", {"order": "A1"}))) == []
    for payload, path in (
        ({"order": "A1", "cents": "7"}, "/cents"),
        ({"order": "A1", "cents": 3.9}, "/cents"),
        ({"order": "A1", "cent": 7}, "/cent"),
        ({"cents": 7}, ""),
    ):
        problems = executor.validate(plan(step(1, "it", payload)))
        assert [each.path for each in problems] == [f"/steps/0/payload{path}"]


def test_richer_types_make_the_round_trip():
    payload = {
        "speed": "slow",
        "kind": "b",
        "at": "2026-01-02T03:04:05+00:00",
        "day": "2026-01-02",
        "id": uid(3),
        "price": "1.10",
        "tags": ["a", "b"],
        "pair": [1, "x"],
        "either": ["x"],
        "refund": {"order": "A", "cents": 1},
        "models": {"m": {"order": "B", "cents": 2}},
        "tree": {"children": [{"children": []}]},
        "anything": {"a": [None]},
    }
    seen = []
    executor = identity_for(Rich, seen)
    assert run(executor, plan(step(1, "it", payload))).result_payload == {uid(1): payload}
    assert seen == [
        Rich(
            *(Speed.SLOW, "b", datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC), date(2026, 1, 2)),
            *(UUID(uid(3)), Decimal("1.10"), {"a", "b"}, (1, "x"), ["x"], AttrsRefund("A", 1)),
            *({"m": ModelRefund(order="B", cents=2)}, Tree([Tree()]), {"a": [None]}),
        )
    ]
    for bad in {"day": "soon"}, {"tree": {"children": [{"children": [1]}]}}, {"pair": [1]}:
        assert executor.validate(plan(step(1, "it", payload | bad)))


def test_an_output_that_breaks_its_annotation_is_invalid():
    actions = Actions()

    @actions.register("it")
    def wrong(payload) -> AttrsRefund:
        return AttrsRefund("A1", "7")

    error = run(PlanExecutor(actions=actions), plan(step(1, "it"))).error
    assert (codes(error)[1:], error.cause.context) == (["INVALID_OUTPUT"], {"path": "/cents"})


def test_a_class_made_beside_its_handler_is_found_by_name():
    actions = Actions()

    @dataclasses.dataclass
    class Local:
        count: int

    @actions.register("it")
    def handler(payload: Local, step: StepContext) -> int:
        return payload.count + step.attempt

    result = run(PlanExecutor(actions=actions), plan(step(1, "it", {"count": 2})))
    assert result.result_payload == {uid(1): 3}


def test_a_given_schema_wins_over_the_annotation():
    actions = Actions()

    @actions.register("it", payload_schema={"properties": {"cents": {"maximum": 9}}})
    def handler(payload: AttrsRefund): ...

    executor = PlanExecutor(actions=actions)
    assert executor.validate(plan(step(1, "it", {"order": "A", "cents": 9}))) == []
    assert executor.validate(plan(step(1, "it", {"order": "A", "cents": 10})))


def test_handlers_of_many_shapes_are_called_rightly():
    class Service:
        async def __call__(self, payload: AttrsRefund):
            return payload.order

        def method(self, payload: AttrsRefund, step):
            return step.attempt

    def scaled(factor, payload: AttrsRefund):
        return payload.cents * factor

    actions = Actions()
    handlers = [Service(), Service().method, functools.partial(scaled, 2), lambda payload, n=4: n]
    for number, handler in enumerate(handlers):
        actions.register(str(number))(handler)
    result = run(
        PlanExecutor(actions=actions), plan(*(step(n, str(n), {"order": "A"}) for n in range(4)))
    )
    assert list(result.result_payload.values()) == ["A", 1, 10, 4]


def takes_text(payload: str): ...
def takes_a_class(payload: dict[str, type]): ...
def takes_pairs(payload: dict[tuple[int, int], str]): ...
def takes_unknown(payload: Absent): ...  # noqa: F821
def yields(payload):
    yield


@pytest.mark.parametrize(
    ("handler", "options", "said"),
    [
        (lambda: None, {}, r"takes \(payload\)"),
        (lambda a, b, c: None, {}, r"takes \(payload\)"),
        (takes_text, {}, "a payload is an object"),
        (takes_a_class, {}, "no JSON Schema follows"),
        (takes_pairs, {}, "keys"),
        (takes_unknown, {}, "Absent"),
        (yields, {}, "cannot yield"),
        (lambda payload: None, {"payload_schema": {"type": "text"}}, "not a valid JSON Schema"),
        (lambda payload: None, {"isolation": "container"}, "isolation"),
    ],
)
def test_a_mistake_is_refused_at_registration(handler, options, said):
    with pytest.raises(UsageError, match=said):
        Actions().register("it", **options)(handler)


def search(query, limit=10): ...
def search_some(query, limit): ...
def counts(payload, limit: int): ...
def swapped(step, payload): ...
def wants_step(payload, *, step=None): ...
def maybe_text(query: str | None): ...


@pytest.mark.parametrize(
    ("handler", "said"),
    [
        (search, "`query` will get the whole payload, and `limit` will always keep its default"),
        (search_some, "`query` will get the whole payload, and `limit` the step"),
        (counts, "`limit` the step"),
        (swapped, "`step` will get the whole payload"),
        (wants_step, "`step` will keep its default"),
        (maybe_text, "no payload can be"),
    ],
)
def test_a_function_that_expects_its_fields_as_arguments_is_warned_of(handler, said):
    with pytest.warns(UserWarning, match=rf"{said}.* takes \(payload\)") as heard:
        Actions().register("it")(handler)
    assert [each.filename for each in heard] == [__file__]


def refund(order, context): ...
def refund_twice(order: DataRefund, attempt, retries=2): ...
def pooled(order, pool=None): ...


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "handler",
    [
        refund,
        refund_twice,
        functools.partial(pooled, pool=1),
        lambda order: None,
        lambda order, number=1: None,
        lambda *given, **more: None,
        lambda _, __: None,
    ],
)
def test_an_ordinary_handler_gets_no_warning(handler):
    actions = Actions()
    actions.register("it")(handler)
    assert "it" in actions


def test_registries_combine_into_a_new_one_and_a_clash_is_named():
    first, second, third = Actions(), Actions(), Actions()
    for registry, name in (first, "a"), (second, "b"), (third, "a"):
        registry.register(name)(lambda payload: None)
    assert (list(first | second | first), list(first)) == (["a", "b"], ["a"])
    with pytest.raises(UsageError, match='"a" is registered twice'):
        first | third
