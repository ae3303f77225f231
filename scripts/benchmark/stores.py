"""New stores of each kind, with a PostgreSQL server on loopback."""

import itertools
import os
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent


@contextmanager
def new_stores():
    """By kind, a function that gives the path or the URL of an empty one."""
    os.environ["PATH"] = subprocess.check_output([ROOT / "scripts/services"], text=True).strip()
    sys.path.append(str(ROOT))
    from tests.servers import Postgres

    with tempfile.TemporaryDirectory() as folder, closing(Postgres()) as postgres:
        files = (f"{folder}/{number}.db" for number in itertools.count())
        yield {"SQLite": files.__next__, "PostgreSQL": postgres.new_database}
