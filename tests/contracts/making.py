"""Contracts for tests: written from data, generated and imported."""

import importlib.util
import itertools
import json
import sys

from hypothesis import strategies as st

from planpact.contracts import load_contract
from planpact.contracts.codegen.package import render
from planpact.contracts.codegen.writing import write_files

_NUMBERS = itertools.count()


def write_contract(folder, *machines, schemas=None, **manifest):
    folder.mkdir(parents=True, exist_ok=True)
    files = {f"machine{number}.json": machine for number, machine in enumerate(machines)}
    listed = {"machines": list(files), "schemas": {name: f"{name}.json" for name in schemas or ()}}
    files |= {f"{name}.json": schema for name, schema in (schemas or {}).items()}
    files["contract.json"] = {"name": "test", "version": 1, **listed, **manifest}
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1))
    return folder


def contract_of(folder, *machines, **options):
    return load_contract(write_contract(folder, *machines, **options))


def import_generated(contract, parent):
    """The package, under a name of its own, whether or not the contract passes its check."""
    folder = parent / f"made{next(_NUMBERS)}"
    write_files(render(contract), folder)
    spec = importlib.util.spec_from_file_location(folder.name, folder / "__init__.py")
    package = sys.modules[folder.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return package


def module_of(package, name):
    return importlib.import_module(f"{package.__name__}.{name}")


def one_step(event=None, **more):
    """The least machine: `go` ends it."""
    return {
        "name": "least",
        "initial": "open",
        "states": {"open": None, "done": {"outcome": "success"}},
        "events": {"go": event},
        "transitions": [{"id": "go", "from": "open", "on": "go", "to": "done"}],
        **more,
    }


EFFECTS = ["x", "y", "z"]
_ATOMS = st.sampled_from(
    [
        *("ok", "kind == 'a'", "kind in ['b', 'c']", "'a' != kind", "n < 2", "n == m", "true"),
        *(
            "0 < n <= m + 1",
            "(n if ok else m) >= 1",
            "n * 2 - m > 1",
            "-n not in [0, -m]",
            "ok == (n > 0)",
        ),
    ]
)
GUARDS = st.recursive(
    _ATOMS,
    lambda inner: st.one_of(
        inner.map("not ({})".format),
        st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or"]), inner),
        st.builds("({}) if ({}) else ({})".format, inner, inner, inner),
    ),
    max_leaves=3,
)
_SAFE_UPDATES = ["n + 1 if n < 2 else 0", "0", "m", "2 - n", "1 if ok else n"]
_NAMES = st.lists(st.sampled_from(EFFECTS), min_size=1, max_size=2, unique=True)


@st.composite
def machines(draw, sound=False):
    """With `sound`, guards are exclusive and complete, counters keep their bounds, finals hold."""
    working, finals = [f"s{n}" for n in range(draw(st.integers(1, 3)))], ["won", "lost"]
    states = st.sampled_from(working + finals)
    slip = st.just(False) if sound else st.sampled_from([False] * 11 + [True])
    transitions, ignored = [], []
    for state, event in itertools.product(working + finals, ["e0", "e1"]):
        if draw(slip) if state in finals else draw(st.sampled_from([True, True, True, False])):
            first, second = draw(GUARDS), draw(GUARDS)
            splits = [[None], [first, f"not ({first})"]]
            splits.append([first, *(f"not ({first}) and {it} ({second})" for it in ("", "not"))])
            for guard in [first, second] if draw(slip) else draw(st.sampled_from(splits)):
                updates = st.just("n + 1") if draw(slip) else st.sampled_from(_SAFE_UPDATES)
                transitions.append(
                    {
                        "id": f"t{len(transitions)}",
                        "from": state,
                        "on": event,
                        **({"when": guard} if guard else {}),
                        "set": draw(st.dictionaries(st.sampled_from("nm"), updates, max_size=2)),
                        "do": draw(st.lists(st.sampled_from(EFFECTS), max_size=2)),
                        "to": draw(states),
                    }
                )
        elif draw(st.booleans()):
            ignored.append({"in": state, "on": event})
    claim = draw(
        st.one_of(
            *(
                st.fixed_dictionaries({key: _NAMES})
                for key in ("performs", "never", "at_most_once", "last")
            ),
            st.fixed_dictionaries(
                {"order": st.permutations(EFFECTS).map(lambda it: [it[0], it[1:]])}
            ),
        )
    )
    event = {"facts": {"ok": "boolean", "kind": ["a", "b", "c"]}}
    invariant = draw(st.sampled_from(["n + m <= 4", "n + m < 3", "state != 'won' or n == 0"]))
    return {
        "name": "random",
        "initial": "s0",
        "states": dict.fromkeys(working)
        | {"won": {"outcome": "success"}, "lost": {"outcome": "failure"}},
        "counters": {"n": {"max": 2}, "m": {"max": 2, "initial": draw(st.integers(0, 1))}},
        "events": {"e0": event, "e1": event},
        "effects": dict.fromkeys(EFFECTS),
        "transitions": transitions or [{"id": "only", "from": "s0", "on": "e0", "to": "won"}],
        "ignored": ignored if transitions else [],
        "invariants": [] if sound else [{"id": "i", "holds": invariant}],
        "properties": []
        if sound
        else [{"id": "p", **claim, **draw(st.sampled_from([{}, {"to": "won"}]))}],
    }
