"""Hamilton reads its graph from a module's functions, so each shape is written to one."""

import importlib
import sys
from functools import partial
from pathlib import Path

from hamilton import driver
from hamilton.execution.executors import SynchronousLocalTaskExecutor

from benchmark.contestants.serving import CHAIN, WIDTH, serve

HEAD = """from hamilton.htypes import Collect, Parallelizable
from benchmark.contestants.serving import ran
"""
SPREAD = f"""def item() -> Parallelizable[int]: yield from range({WIDTH})
def each(item: int) -> int: ran.append(None); return 1
def total(each: Collect[int]) -> int: return sum(each)
"""


def built(name, text, wanted):
    Path(f"{name}.py").write_text(HEAD + text)
    importlib.invalidate_caches()
    builder = driver.Builder().with_modules(importlib.import_module(name))
    if text == SPREAD:
        builder = builder.enable_dynamic_execution(allow_experimental_mode=True)
        builder = builder.with_remote_executor(SynchronousLocalTaskExecutor())
    return partial(builder.build().execute, wanted)


def nodes(count, is_chain):
    given = (f"s{n - 1}: int" if n and is_chain else "" for n in range(count))
    return "".join(
        f"def s{n}({it}) -> int: ran.append(None); return 1\n" for n, it in enumerate(given)
    )


sys.path.append(".")
serve(
    {
        "Hamilton in memory|chain|": partial(built, "chain", nodes(CHAIN, True), [f"s{CHAIN - 1}"]),
        "Hamilton in memory|fan-out|": partial(built, "spread", SPREAD, ["total"]),
        "Hamilton in memory|static fan-out|": partial(
            built, "wide", nodes(WIDTH, False), [f"s{n}" for n in range(WIDTH)]
        ),
    }
)
