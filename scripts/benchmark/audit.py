"""Times `planpact audit` on signed ten-step journals: scripts/bench audit [COUNT...]"""

import asyncio
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmark.memory import peak_mb
from planpact import ExecutionContext, PlanExecutor
from planpact.steps.core import core_actions

COMMAND = [sys.executable, "-m", "planpact"]
STEPS = [
    {"id": f"s{n}", "action": "value", "payload": {"n": f"${{{{ steps.s{n - 1}.output.n + 1 }}}}"}}
    for n in range(1, 10)
]
FIRST = {"id": "s0", "action": "value", "payload": {"n": 0}}
PLAN = {"version": 2, "name": "ten", "steps": [FIRST, *STEPS]}


async def fill(folder: Path, count: int) -> None:
    options = {"store": folder / "runs.db", "sign_key": folder / "key"}
    async with PlanExecutor(actions=core_actions(), **options) as executor:
        for start in range(0, count, 100):
            contexts = [ExecutionContext.new(PLAN) for _ in range(min(100, count - start))]
            await asyncio.gather(*(executor.execute(PLAN, each) for each in contexts))


def main(counts: list[int]) -> None:
    for count in counts:
        with tempfile.TemporaryDirectory() as name:
            store = ["--store", "runs.db"]
            subprocess.run([*COMMAND, "keygen", "key"], cwd=name, check=True, capture_output=True)
            asyncio.run(fill(Path(name), count))
            for making in (
                ["runs", "export", "--into", "files", *store],
                ["runs", "index", "--sign-key", "key", "--output", "index", *store],
            ):
                subprocess.run([*COMMAND, *making], cwd=name, check=True, capture_output=True)
            audit = [*COMMAND, "audit", "files", "--key", "key.pub", "--index", "index"]
            began = time.perf_counter()
            process = subprocess.Popen([*audit, "--output", "report"], cwd=name)
            peak = 0
            while process.poll() is None:
                peak = max(peak, peak_mb(process.pid))
                time.sleep(0.05)
            if process.returncode:
                sys.exit("the audit has findings")
            print(f"{count:,}: {time.perf_counter() - began:.1f} s, {peak:.0f} MB")


if __name__ == "__main__":
    main([int(each) for each in sys.argv[1:]] or [500, 5000])
