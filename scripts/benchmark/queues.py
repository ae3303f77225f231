"""Seconds to finish enqueued three-step runs, beside DBOS: scripts/bench queues [RUNS [ROUNDS]]

One process enqueues the runs one by one, serves them, and reads each result. All of that is timed.
Each turn has a new process and an empty database, and the contestants take turns.
"""

import statistics
import subprocess
import sys
from collections import defaultdict

from benchmark.installing import ENVIRONMENT, peers_python
from benchmark.stores import new_stores

FORMS, TARGET = ("async", "blocking"), 5


def main(runs="1000", rounds="3"):
    pythons = {"ours": sys.executable, "dbos": peers_python()}
    print("| | planpact, async | blocking | DBOS, async | blocking | best to best |")
    print(f"|---|{'---:|' * 5}")
    with new_stores() as stores:
        for kind, new_store in stores.items():
            times = defaultdict(list)
            for who, form in [(it, form) for it in pythons for form in FORMS] * int(rounds):
                scheme = "sqlite:///" if (who, kind) == ("dbos", "SQLite") else ""
                module = f"benchmark.contestants.queue_of_{who}"
                command = [pythons[who], "-m", module, scheme + new_store(), runs, form]
                said = subprocess.check_output(command, env=ENVIRONMENT, text=True)
                times[who, form].append(float(said.split()[-1]))
            cells = [statistics.median(each) for each in times.values()]
            ratio = min(cells[2:]) / min(cells[:2])
            verdict = f"{ratio:.1f}x; {TARGET}x is {'met' if ratio >= TARGET else 'MISSED'}"
            print(f"| {kind} | {' | '.join(f'{it:.2f}' for it in cells)} | {verdict} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
