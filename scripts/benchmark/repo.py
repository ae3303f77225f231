"""Seconds for each `planpact repo` command, start-up included: scripts/bench repo

The repository is made of installed packages, to a little over 100,000 lines.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

PACKAGES = "_pytest", "rich", "click", "attr", "cattrs"
QUERIES = "index", "find Console", "refs rich.text.Text.wrap", "diff-impact rich/cells.py"


def timed(folder, words):
    began = time.perf_counter()
    command = [sys.executable, "-m", "planpact", "repo", *words.split()]
    said = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - began, said


with tempfile.TemporaryDirectory() as folder:
    for name in PACKAGES:
        shutil.copytree(Path(find_spec(name).origin).parent, Path(folder, name))
    test = "from rich.text import Text\ndef test_it(): Text().wrap()"
    Path(folder, "test_wrap.py").write_text(test)  # With no test, tests-for has no answer.
    took, said = timed(folder, "index")
    print(f"{said}cold index: {took:.2f} s")
    for each in (*QUERIES, "tests-for rich.text.Text.wrap"):
        print(f"{each}: {statistics.median(timed(folder, each)[0] for _ in range(5)):.2f} s")
