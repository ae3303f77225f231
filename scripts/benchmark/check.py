"""Times `planpact contract check` on large machines and statecharts, and past its limit.

Run it with `scripts/bench check`.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def machine(counters: int, top: int) -> dict[str, Any]:
    """For each counter, an event with two facts that raises, lowers or resets it."""
    names = [f"c{number}" for number in range(counters)]
    cases = {
        "raise": ("ok and {0} < {1}", "{0} + 1", ["log"]),
        "lower": ("not ok and how == 'lower' and {0} > 0", "{0} - 1", []),
        "reset": ("not ok and how == 'reset'", "0", []),
        "stay": ("(ok and {0} == {1}) or (not ok and how == 'lower' and {0} == 0)", "{0}", []),
    }
    transitions: list[dict[str, Any]] = [
        {
            "id": f"{case}_{name}",
            "from": "open",
            "on": name,
            "do": effects,
            "to": "open",
            "when": guard.format(name, top),
            "set": {name: update.format(name)},
        }
        for name in names
        for case, (guard, update, effects) in cases.items()
    ]
    reset = dict.fromkeys(names, 0)
    transitions.append(
        {
            "id": "end",
            "from": "open",
            "on": "end",
            "set": reset,
            "do": ["persist", "emit"],
            "to": "done",
        }
    )
    event = {"facts": {"ok": "boolean", "how": ["lower", "reset"]}}
    return {
        "name": "counting",
        "initial": "open",
        "states": {"open": None, "done": {"outcome": "success"}},
        "counters": {name: {"max": top} for name in names},
        "events": {**dict.fromkeys(names, event), "end": None},
        "effects": dict.fromkeys(["log", "persist", "emit"]),
        "transitions": transitions,
        "invariants": [{"id": "bounded", "holds": f"{' + '.join(names)} <= {top * counters}"}],
        "properties": [{"id": "persists_first", "performs": ["persist", "emit"]}],
    }


def chart(regions: int, length: int, in_step: bool) -> dict[str, Any]:
    """Each region is a ring of states. They move on events of their own, or all on one."""
    rings = [[f"r{region}s{n}" for n in range(length)] for region in range(regions)]
    transitions: list[dict[str, Any]] = [
        {"id": name, "from": name, "on": f"e{0 if in_step else r}", "to": ring[(n + 1) % length]}
        for r, ring in enumerate(rings)
        for n, name in enumerate(ring)
    ]
    transitions.append({"id": "end", "from": "r0s0", "on": "end", "do": "emit", "to": "done"})
    inner = {f"r{r}": {"states": dict.fromkeys(ring)} for r, ring in enumerate(rings)}
    return {
        "name": "counting",
        "initial": "open",
        "states": {
            "open": {"parallel": True, "exit": "persist", "states": inner},
            "done": {"outcome": "success"},
        },
        "events": dict.fromkeys(each["on"] for each in transitions),
        "effects": dict.fromkeys(["persist", "emit"]),
        "transitions": transitions,
        "invariants": [{"id": "apart", "holds": "not ('done' in active and 'r1s1' in active)"}],
        "properties": [{"id": "persists_first", "performs": ["persist", "emit"]}],
    }


def main() -> None:
    for counters, top in (1, 99_999), (2, 316), (5, 9), (1, 10**9):
        time_check(f"{counters} counter(s) to {top:,}", machine(counters, top))
    for regions, length, in_step in (5, 6, False), (5, 9, False), (5, 40, True), (5, 40, False):
        label = f"{regions} regions of {length} states{', in step' * in_step}"
        time_check(label, chart(regions, length, in_step))


def time_check(label: str, checked: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        manifest = {"name": "bench", "version": 1, "machines": ["machine.json"]}
        Path(folder, "contract.json").write_text(json.dumps(manifest))
        Path(folder, "machine.json").write_text(json.dumps(checked))
        command = [sys.executable, "-m", "planpact", "contract", "check", folder, "--json"]
        began = time.perf_counter()
        report = json.loads(subprocess.run(command, capture_output=True).stdout)
        took = time.perf_counter() - began
    verdict = "proved" if report["passed"] else report["problems"][0]["code"]
    print(f"{label}: {report['configurations']['counting']:,} searched, {verdict}, {took:.1f} s")


if __name__ == "__main__":
    main()
