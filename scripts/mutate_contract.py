"""Mutation testing of the plan contract.

Each mutant has one change: a transition dropped or led to another state, a guard negated, or an
effect dropped or swapped with the next. It is caught if the checker refuses it; or else if the
executor generated from it fails the tests below, whose expectations come from the spec alone.
"""

import copy
import importlib
import multiprocessing
import os
import sys
import tempfile
import types
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import pytest
from attrs import evolve

from planpact.contracts import load_contract
from planpact.contracts.checking.report import machine_findings
from planpact.contracts.checking.search import MAX_CONFIGURATIONS, Graph
from planpact.contracts.codegen.package import render
from planpact.contracts.codegen.writing import write_files
from planpact.contracts.machine_file import read_machine
from planpact.contracts.model import Machine
from planpact.contracts.runtime import Definition
from planpact.documents.reading import Document, read_file

ROOT = Path(__file__).resolve().parent.parent
TESTS = [f"tests/scheduler/test_{name}.py" for name in ("paths", "flow_paths", "timing")]
TESTS += ["tests/recovery"]
CATCHERS = ("checker", "tests", "SURVIVED")
CONTRACT = load_contract(ROOT / "contracts")


class Mutant(NamedTuple):
    kind: str
    label: str
    file: str
    machine: dict[str, Any]
    transitions: list[str]
    """Those that it changes. Only a test that takes one can tell."""


def meaning(machine: dict[str, Any], transition: dict[str, Any]) -> tuple[Any, ...]:
    effects = transition.get("do")
    return transition, machine["sequences"][effects] if isinstance(effects, str) else effects


def mutants(file: str) -> Iterator[Mutant]:
    original = document(file).value

    def mutant(kind: str, label: str, path: tuple[Any, ...], value: Any) -> Mutant:
        holder = machine = copy.deepcopy(original)
        for part in path[:-1]:
            holder = holder[part]
        holder[path[-1]] = value
        after = {each["id"]: meaning(machine, each) for each in machine["transitions"]}
        changed = [
            f"{original['name']} {each['id']}"
            for each in original["transitions"]
            if meaning(original, each) != after.get(each["id"])
        ]
        return Mutant(kind, f"{original['name']}: {label}", file, machine, changed)

    transitions = list(original["transitions"])
    lists = {("sequences", name): each for name, each in original.get("sequences", {}).items()}
    for index, each in enumerate(transitions):
        name, at = each["id"], ("transitions", index)
        yield mutant(
            "drop a transition", name, at[:1], transitions[:index] + transitions[index + 1 :]
        )
        for state in original["states"]:
            if state != each["to"]:
                yield mutant("retarget a transition", f"{name} to {state}", (*at, "to"), state)
        if "when" in each:
            yield mutant("negate a guard", name, (*at, "when"), f"not ({each['when']})")
        if isinstance(each.get("do"), list):
            lists[*at, "do"] = each["do"]
    for path, effects in lists.items():
        owner = path[1] if path[0] == "sequences" else transitions[path[1]]["id"]
        for index, effect in enumerate(effects):
            before, after = effects[:index], effects[index + 1 :]
            yield mutant("drop an action", f"{effect} in {owner}", path, before + after)
            if after:
                swapped = [*before, after[0], effect, *after[1:]]
                yield mutant("swap two actions", f"{effect}, {after[0]} in {owner}", path, swapped)


@cache
def document(file: str) -> Document:
    return read_file(ROOT / "contracts" / file)


def proved(mutant: Mutant) -> Machine | None:
    """None if the checker refuses it."""
    problems: list[Any] = []
    machine = read_machine(evolve(document(mutant.file), value=mutant.machine), problems)
    if problems:
        return None
    findings = machine_findings(Graph(machine, MAX_CONFIGURATIONS), MAX_CONFIGURATIONS)
    return machine if all(each.problem.severity == "warn" for each in findings) else None


def is_proved(mutant: Mutant) -> bool:
    return proved(mutant) is not None


class Takers:
    """A pytest plugin that notes which tests take each transition."""

    def __init__(self) -> None:
        self.tests: dict[str, dict[str, None]] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        describe = Definition.describe
        # Or only the first test to take a step's transition would describe it.
        importlib.import_module("planpact.scheduler.wording")._written.clear()

        def noting(machine: Any, state: Any, event: Any, transition: Any) -> Any:
            self.tests.setdefault(f"{machine.name} {transition.id}", {})[item.nodeid] = None
            return describe(machine, state, event, transition)

        with mock.patch.object(Definition, "describe", noting):
            return (yield)


def tested(mutant: Mutant | None, tests: list[str]) -> tuple[str, dict[str, dict[str, None]]]:
    """In a process of its own, which has not yet imported the generated package."""
    machine, takers = proved(mutant) if mutant else None, Takers()
    machines = {**CONTRACT.machines, **({machine.name: machine} if machine else {})}
    with tempfile.TemporaryDirectory() as scratch, open(os.devnull, "w") as sys.stdout:
        write_files(render(evolve(CONTRACT, machines=machines)), Path(scratch))
        package = sys.modules["planpact.generated"] = types.ModuleType("planpact.generated")
        package.__path__ = [scratch]
        options = ["-x", "--tb=no", "--timeout=20", "--noconftest"]
        options += ["-p", "no:cacheprovider", "-p", "no:hypothesispytest"]
        status = (
            pytest.main([*options, *(f"{ROOT}/{each}" for each in tests)], [takers]) if tests else 0
        )
    if status not in (0, 1):  # Not a test's verdict.
        raise RuntimeError(f"pytest could not run, with status {status}")
    return "tests" if status else "SURVIVED", takers.tests


def main() -> None:
    for library in "cattrs", "psutil", "transitions":  # Each fork then has them.
        importlib.import_module(library)
    files = document("contract.yaml").value["machines"]
    everything = [each for file in files for each in mutants(file)]
    forking = multiprocessing.get_context("fork")
    with forking.Pool() as pool:
        passes = pool.map(is_proved, everything)
    left = [mutant for mutant, passed in zip(everything, passes, strict=True) if passed]
    with forking.Pool(maxtasksperchild=1) as pool:
        unchanged, takers = pool.apply(tested, (None, TESTS))
        if unchanged != "SURVIVED":
            sys.exit("The contract as it stands does not pass, so no mutant can be judged.")
        trials = [
            (
                each,
                list(dict.fromkeys(it for name in each.transitions for it in takers.get(name, ()))),
            )
            for each in left
        ]
        remaining = (verdict for verdict, _ in pool.starmap(tested, trials, chunksize=1))
    results = [
        (mutant, next(remaining) if passed else "checker")
        for mutant, passed in zip(everything, passes, strict=True)
    ]
    counts = Counter((kind, by) for mutant, by in results for kind in (mutant.kind, "all"))
    print(f"{'mutation':24}", *(f"{each:>9}" for each in CATCHERS))
    for kind in [*dict.fromkeys(each.kind for each in everything), "all"]:
        print(f"{kind:24}", *(f"{counts[kind, by]:9}" for by in CATCHERS))
    survivors = [mutant for mutant, by in results if by == "SURVIVED"]
    for mutant in survivors:
        print(f"survived: {mutant.kind}: {mutant.label}")
    print(f"{len(results) - len(survivors)} of {len(results)} mutants caught")
    sys.exit(bool(survivors))


if __name__ == "__main__":
    main()
