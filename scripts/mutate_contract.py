"""Mutation testing of the plan contract.

Each mutant has one change: a transition dropped or led to another state, a guard negated, or an
effect dropped or swapped with the next. It is caught if the checker refuses it; or else if the
executor generated from it fails the tests below, whose expectations come from the spec alone.
"""

import copy
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from planpact.contracts import InvalidContract, generate_package, load_contract
from planpact.documents.reading import read_file

ROOT = Path(__file__).resolve().parent.parent
TESTS = [f"tests/scheduler/test_{name}.py" for name in ("paths", "flow_paths", "timing")]
CATCHERS = ("checker", "tests", "SURVIVED")


class Mutant(NamedTuple):
    kind: str
    label: str
    file: str
    machine: dict[str, Any]


def mutants(file: str) -> Iterator[Mutant]:
    original = read_file(ROOT / "contracts" / file).value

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


def catcher(mutant: Mutant | None) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        contract, source = Path(scratch, "contracts"), Path(scratch, "src")
        shutil.copytree(ROOT / "contracts", contract)
        if mutant:
            (contract / mutant.file).write_text(json.dumps(mutant.machine))
        try:
            generate_package(load_contract(contract), source / "planpact/generated")
        except InvalidContract:
            return "checker"
        unchanged = shutil.ignore_patterns("generated")
        shutil.copytree(ROOT / "src", source, ignore=unchanged, dirs_exist_ok=True)
        done = subprocess.run(
            [
                sys.executable,
                "-m",
                "pytest",
                "-xq",
                "--tb=no",
                "--timeout=20",
                "-p",
                "no:cacheprovider",
                *TESTS,
            ],
            cwd=ROOT,
            env=os.environ | {"PYTHONPATH": str(source)},
            capture_output=True,
            text=True,
        )
    if done.returncode not in (0, 1):  # Not a test's verdict.
        sys.exit(f"pytest could not run:\n{done.stdout}{done.stderr}")
    return "tests" if done.returncode else "SURVIVED"


def main() -> None:
    if catcher(None) != "SURVIVED":
        sys.exit("The contract as it stands does not pass, so no mutant can be judged.")
    files = read_file(ROOT / "contracts/contract.yaml").value["machines"]
    everything = [each for file in files for each in mutants(file)]
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        results = list(zip(everything, threads.map(catcher, everything), strict=True))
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
