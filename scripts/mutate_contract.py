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

import pytest
from attrs import evolve

from planpact.contracts import load_contract
from planpact.contracts.checking.report import machine_findings
from planpact.contracts.checking.search import MAX_CONFIGURATIONS, Graph
from planpact.contracts.codegen.package import render
from planpact.contracts.codegen.writing import write_files
from planpact.contracts.machine_file import read_machine
from planpact.contracts.model import Machine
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


def mutants(file: str) -> Iterator[Mutant]:
    original = document(file).value

    def mutant(kind: str, label: str, path: tuple[Any, ...], value: Any) -> Mutant:
        holder = machine = copy.deepcopy(original)
        for part in path[:-1]:
            holder = holder[part]
        holder[path[-1]] = value
        return Mutant(kind, f"{original['name']}: {label}", file, machine)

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


def tested(mutant: Mutant | None) -> str:
    """In a process of its own, which has not yet imported the generated package."""
    machine = proved(mutant) if mutant else None
    machines = {**CONTRACT.machines, **({machine.name: machine} if machine else {})}
    with tempfile.TemporaryDirectory() as scratch, open(os.devnull, "w") as sys.stdout:
        write_files(render(evolve(CONTRACT, machines=machines)), Path(scratch))
        package = sys.modules["planpact.generated"] = types.ModuleType("planpact.generated")
        package.__path__ = [scratch]
        options = (
            "-x",
            "--tb=no",
            "--timeout=20",
            "-p",
            "no:cacheprovider",
            "--noconftest",
            "-p",
            "no:hypothesispytest",
        )
        status = pytest.main([*options, *(str(ROOT / each) for each in TESTS)])
    if status not in (0, 1):  # Not a test's verdict.
        raise RuntimeError(f"pytest could not run, with status {status}")
    return "tests" if status else "SURVIVED"


def main() -> None:
    for library in "cattrs", "psutil":  # Each fork then has them.
        importlib.import_module(library)
    files = document("contract.yaml").value["machines"]
    everything = [each for file in files for each in mutants(file)]
    forking = multiprocessing.get_context("fork")
    with forking.Pool() as pool:
        passes = pool.map(is_proved, everything)
    left = [mutant for mutant, passed in zip(everything, passes, strict=True) if passed]
    with forking.Pool(maxtasksperchild=1) as pool:
        unchanged, *verdicts = pool.map(tested, [None, *left], chunksize=1)
    if unchanged != "SURVIVED":
        sys.exit("The contract as it stands does not pass, so no mutant can be judged.")
    remaining = iter(verdicts)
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
