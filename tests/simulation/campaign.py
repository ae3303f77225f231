"""Many seeds, on every core. A seed that fails is printed, and fails again when run alone."""

import gc
import multiprocessing
import sys
import time
import traceback
from collections import Counter

from tests.simulation.simulating import simulate


def one(seed):
    try:
        simulation = simulate(seed)
    except Exception:
        return seed, traceback.format_exc(limit=-3), Counter()
    return (
        seed,
        None,
        simulation.counts
        + Counter(
            journals=len(simulation.journals),
            effects=len(simulation.effects),
            snapshots=len(simulation.snapshots),
            adoptions=sum(
                it["kind"] == "adopted" for each in simulation.journals.values() for it in each
            ),
        ),
    )


def main(count=100_000, first=0):
    began, totals, failed = time.monotonic(), Counter(), 0
    with multiprocessing.Pool(initializer=gc.set_threshold, initargs=[50_000]) as pool:
        for seed, trouble, counts in pool.imap_unordered(one, range(first, first + count), 25):
            totals += counts
            if trouble:
                failed += 1
                print(f"seed {seed}:\n{trouble}", flush=True)
    print(", ".join(f"{number:,} {name}" for name, number in sorted(totals.items())))
    print(f"{count - failed:,} of {count:,} seeds clean, in {time.monotonic() - began:.0f} s")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
