"""Performing probes in a process that is killed, and replaced, when an executor hangs or dies."""

import json
import socket
import subprocess
import sys
import time
from contextlib import suppress

from planpact.conformance.notes import Note
from planpact.conformance.trial import Probe
from planpact.exceptions import UsageError
from planpact.process_group import ProcessGroup, describe_exit

IMPORT_WAIT_S = 20.0
ANSWER_WAIT_S = 7.0
"""For one call into the executor. No probe gives it a reason to take half as long."""
MAX_HANGS = 3

_POLL_S = 0.1
_BOOTSTRAP = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from planpact.conformance.child import serve; serve(int(sys.argv[2]), sys.argv[3])"
)


class _Lost(Exception):
    """The process will tell no more. The message says what it did."""


class _Hung(_Lost):
    """It is alive, and silent."""


class _Child:
    def __init__(self, target: str) -> None:
        self._unread = b""
        self._channel, theirs = socket.socketpair()
        search_path = json.dumps([each for each in sys.path if isinstance(each, str)])
        arguments = search_path, str(theirs.fileno()), target
        with theirs:
            try:
                self._group = ProcessGroup(
                    [sys.executable, "-P", "-c", _BOOTSTRAP, *arguments],
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
            except BaseException:
                self._channel.close()
                raise
        self._channel.settimeout(_POLL_S)

    def ask(self, probe: Probe) -> None:
        with suppress(ConnectionError):  # `hear` then says how it died.
            self._channel.sendall(f"{probe.name}\n".encode())

    def hear(self, wait_s: float) -> Note:
        # By polls, not by the clock: time for which this process was suspended is no hang.
        polls = round(wait_s / _POLL_S)
        while b"\n" not in self._unread:
            # Not by the socket's end, which a fork of it can hold open.
            code = self._group.process.poll()
            if received := self._receive():
                self._unread += received
            elif code is not None:
                raise _Lost(f"its process {describe_exit(code)}")
            elif (polls := polls - 1) <= 0:
                raise _Hung(f"it gave no answer in {wait_s:g} s")
        line, _, self._unread = self._unread.partition(b"\n")
        try:
            note = Note(*json.loads(line))
        except (ValueError, TypeError):
            raise _Lost("it wrote to a file descriptor that is the suite's") from None
        if note.kind == "lost":
            raise _Lost(note.text)
        return note

    def _receive(self) -> bytes:
        """Takes one poll's time if there is nothing."""
        try:
            with suppress(ConnectionError):
                if received := self._channel.recv(2**16):
                    return received
        except TimeoutError:
            return b""
        time.sleep(_POLL_S)
        return b""

    def kill(self) -> None:
        self._group.kill()
        self._channel.close()


class Supervisor:
    def __init__(self, target: str) -> None:
        self._target = target
        self._child: _Child | None = None
        self._hangs = 0
        self._given_up: str | None = None

    def start(self) -> _Child:
        """Raises UsageError if the target cannot be loaded."""
        self._child = child = _Child(self._target)
        try:
            child.hear(IMPORT_WAIT_S)
        except _Lost as lost:
            self.stop()
            raise UsageError(f"{self._target} cannot be loaded: {lost}") from None
        return child

    def stop(self) -> None:
        if self._child:
            self._child.kill()
            self._child = None

    def perform(self, probe: Probe) -> list[Note]:
        if self._given_up is None:
            try:
                child = self._child or self.start()
            except UsageError as error:
                self._given_up = f"after a restart {error}"
            else:
                return self._follow(child, probe)
        return [Note("stopped", text=f"it was left out, as {self._given_up}")]

    def _follow(self, child: _Child, probe: Probe) -> list[Note]:
        notes: list[Note] = []
        awaited = Note("awaiting", probe.clauses[0], "the probe to start")
        child.ask(probe)
        try:
            while (note := child.hear(ANSWER_WAIT_S)).kind != "done":
                if note.kind == "awaiting":
                    awaited = note
                else:
                    notes.append(note)
        except _Lost as lost:
            self.stop()
            self._hangs += isinstance(lost, _Hung)
            if self._hangs == MAX_HANGS:
                self._given_up = f"the executor had hung {MAX_HANGS} times"
            notes.append(Note("broken", awaited.clause, f"expected {awaited.text}; {lost}"))
            notes.append(Note("stopped", text=str(lost)))
        return notes
