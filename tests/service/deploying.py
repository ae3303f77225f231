"""The service of docs/service.md as real processes, which share one socket on loopback."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys

from tests.building import ROOT
from tests.guides import apply_diff, blocks
from tests.workers.helping import until

GUIDE, EXAMPLE = "docs/service.md", ROOT / "examples/service"


class Deployment:
    """The socket outlives the processes, as a load balancer would."""

    def __init__(self, folder, store):
        self.folder, self.store, self.processes, self._logs = folder, store, {}, {}
        shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
        (folder / "ledger.txt").touch()
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    async def start(self):
        descriptor, log = self._socket.fileno(), self.folder / f"{len(self._logs)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, *f"-m uvicorn app:app --no-access-log --fd {descriptor}".split()],
                cwd=self.folder,
                env=os.environ | {"STORE": self.store},
                pass_fds=[descriptor],
                stdout=output,
                stderr=output,
            )
        self.processes[process.pid], self._logs[process.pid] = process, log
        await until(lambda: "Uvicorn running" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()

    async def stop(self, pid, how):
        process = self.processes[pid]
        assert process.poll() is None, self._logs[pid].read_text()
        process.send_signal(how)
        await asyncio.to_thread(process.wait)
        del self.processes[pid]
        said = self._logs[pid].read_text()
        assert how == signal.SIGKILL or "Application shutdown complete" in said, said

    def change_the_action(self):
        for each in blocks(GUIDE, "diff"):
            apply_diff(each, self.folder)

    def ledger(self):
        """The order, the deed, the parcel and the process of each line."""
        lines = (self.folder / "ledger.txt").read_text().replace(",", "").split("\n")[:-1]
        return [(it[0], it[1], it[3], int(it[-1])) for it in map(str.split, lines)]

    def asked(self, pid):
        """How many shipments that process has asked for. They may not have happened yet."""
        return self._logs[pid].read_text().count(" shipped ")

    def shipped(self, pid):
        return sum((it[1], it[3]) == ("shipped", pid) for it in self.ledger())

    def complaints(self):
        lines = (line for log in self._logs.values() for line in log.read_text().splitlines())
        return [each for each in lines if not each.startswith("INFO:")]

    def close(self):
        for each in self.processes.values():
            each.kill()
            each.wait()
        self._socket.close()
