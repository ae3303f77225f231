"""Milliseconds to import, in fresh interpreters that take turns: scripts/bench imports"""

import statistics
import subprocess
import sys

from benchmark.installing import ENVIRONMENT, peers_python

ROUNDS = 15
_TIMED = "import time; began = time.perf_counter(); {}; print(time.perf_counter() - began)"


def main():
    times = {
        (sys.executable, "from planpact import PlanExecutor"): [],
        (peers_python(), "from langgraph.graph import StateGraph"): [],
    }
    environment = {k: v for k, v in ENVIRONMENT.items() if k != "PYTHONDONTWRITEBYTECODE"}
    for _ in range(ROUNDS):
        for (python, statement), taken in times.items():
            command = [python, "-c", _TIMED.format(statement)]
            taken.append(float(subprocess.check_output(command, env=environment)))
    ours, theirs = map(statistics.median, times.values())
    for (_, statement), median in zip(times, (ours, theirs), strict=True):
        print(f"{statement}: {median * 1000:.0f} ms")
    print(f"That is {ours / theirs:.2f} of LangGraph's time; the target is a third.")


if __name__ == "__main__":
    main()
