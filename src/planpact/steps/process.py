"""The `process.run` action: an allowed command, with no shell."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import IO, Any, TypedDict

from attrs import Factory, field, frozen, validators

from planpact import Actions, ErrorCode, StepContext, StepError, UsageError
from planpact.documents.schemas import Schema
from planpact.process_group import ProcessGroup, describe_exit
from planpact.steps._workspace import Workspace

__all__ = ["process_actions"]

MAX_STREAM_BYTES = 2**20
_READ_BYTES = 2**16
_PIPE_BYTES = 2**20
# Kept past each cut until secrets are masked, so that one which lies across it is still whole.
_SPARE_BYTES = 2**14
_TAIL_BYTES = 4000
_SHOWN_CHARACTERS = 500
# These choose which code runs, and so would undo the list of allowed commands.
_LOADER_VARIABLES = ("LD_", "DYLD_", "GCONV_PATH", "BASH_ENV", "BASH_FUNC_")


@frozen
class _Command:
    argv: list[str] = field(validator=validators.min_len(1))
    cwd: str = "."
    env: dict[str, str] = Factory(dict)
    stdin: str = ""
    allowed_exit_codes: list[int] = Factory(lambda: [0])


class _Completed(TypedDict):
    exit_code: int
    stdout: str
    stderr: str
    truncated: bool


def process_actions(
    workspace: str | os.PathLike[str] = ".",
    *,
    allow_commands: Iterable[str] = (),
    environment: Mapping[str, str] | None = None,
    max_stream_bytes: int = MAX_STREAM_BYTES,
) -> Actions:
    """`process.run`, for a command whose `argv[0]` is in `allow_commands`, as a name or a path.

    It starts in the workspace, with `PATH`, `LANG`, `environment` and the payload's `env` alone.
    The first `max_stream_bytes` of each stream are kept. Another handler may await the action's
    `function` with a payload as a dict, and its own step.
    """
    if isinstance(allow_commands, str):
        raise UsageError("allow_commands is a list of commands, even for one")
    if type(max_stream_bytes) is not int or max_stream_bytes < 1:
        raise UsageError(f"max_stream_bytes is an integer from 1, not {max_stream_bytes!r}")
    folder = Workspace(workspace)
    # A relative entry would find programs in the workspace, which a plan can write.
    entries = filter(os.path.isabs, os.get_exec_path())
    variables = {"PATH": os.pathsep.join(entries), "LANG": "C.UTF-8", **(environment or {})}
    allowed = {each: os.path.abspath(each) if os.sep in each else each for each in allow_commands}
    actions = Actions()

    @actions.register("process.run")
    async def run(command: _Command, step: StepContext) -> _Completed:
        """Runs a command that the host allows, with no shell."""
        command = _as_command(command, schema)
        program = _program(command.argv[0], allowed, variables["PATH"])
        for name in command.env:
            if name in ("PATH", "ENV") or name.startswith(_LOADER_VARIABLES):
                raise StepError("COMMAND_NOT_ALLOWED", f"a plan cannot set {name}")
        cwd = folder.resolve(command.cwd)
        if not cwd.is_dir():
            raise StepError("NOT_A_FOLDER", f"cwd {command.cwd!r} is not a folder")
        env = variables | command.env
        return await _run(program, command, step, max_stream_bytes, cwd=cwd, env=env)

    schema = Schema(actions["process.run"].payload_schema)
    return actions


def _as_command(payload: _Command | dict[str, Any], schema: Schema) -> _Command:
    """The executor has checked and built a plan's payload. Another handler's is a plain dict."""
    if isinstance(payload, _Command):
        return payload
    try:
        for first in schema.problems(payload, ErrorCode.INVALID_PAYLOAD, "payload"):
            raise ValueError(f"{first.path}: {first.message}")
        return _Command(**payload)
    except ValueError as error:
        raise StepError(ErrorCode.INVALID_PAYLOAD, f"process.run: {error}") from None


def _program(name: str, allowed: Mapping[str, str], search_path: str) -> str:
    """The file to run: always one that the host named, never one that the plan chose."""
    if name in allowed:
        if found := shutil.which(allowed[name], path=search_path):
            return found
        raise StepError("COMMAND_NOT_FOUND", f"{name!r} is allowed, but is not a program here")
    if os.path.isabs(name) and name in (
        shutil.which(c, path=search_path) for c in allowed.values()
    ):
        return name
    listed = f"it allows {', '.join(allowed)}" if allowed else "it allows none"
    message = f"the host does not allow the command {name!r} (--allow-command); {listed}"
    raise StepError("COMMAND_NOT_ALLOWED", message)


async def _run(
    program: str, command: _Command, step: StepContext, max_bytes: int, **options: Any
) -> _Completed:
    with ExitStack() as stack:
        stdin = stack.enter_context(tempfile.TemporaryFile())
        stdin.write(command.stdin.encode())
        stdin.seek(0)
        try:
            group = ProcessGroup(
                [program, *command.argv[1:]],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                **options,
            )
        except (OSError, ValueError) as error:
            message = f"{command.argv[0]!r} could not be started: {error}"
            raise StepError("COMMAND_NOT_STARTED", message) from None
        stack.callback(group.kill)
        pipes = filter(None, (group.process.stdout, group.process.stderr))
        stdout, stderr = (_Capture(pipe, stack, step, max_bytes) for pipe in pipes)
        # The pipes cannot tell when it has ended: something that it started may hold them open.
        pause_s = 0.0005
        while (exit_code := group.process.poll()) is None:
            await asyncio.sleep(pause_s)
            pause_s = min(pause_s * 1.5, 0.02)
        group.kill()
        stdout.drain()
        stderr.drain()
        if exit_code not in command.allowed_exit_codes:
            raise _failure(command.argv[0], exit_code, stdout, stderr)
        return {
            "exit_code": exit_code,
            "stdout": stdout.head(),
            "stderr": stderr.head(),
            "truncated": stdout.truncated or stderr.truncated,
        }


class _Capture:
    """The start and the end of a stream. The rest is read and dropped, never left to block."""

    def __init__(
        self, pipe: IO[bytes], stack: ExitStack, step: StepContext, max_bytes: int
    ) -> None:
        self._step = step
        self._max_bytes = max_bytes
        self._length = 0
        self._head, self._tail = bytearray(), b""
        self._descriptor = stack.enter_context(pipe).fileno()
        self._loop = asyncio.get_running_loop()
        os.set_blocking(self._descriptor, False)
        self._loop.add_reader(self._descriptor, self._read)
        stack.callback(self._loop.remove_reader, self._descriptor)

    def _read(self) -> bool:
        try:
            chunk = os.read(self._descriptor, _READ_BYTES)
        except BlockingIOError:
            return False
        if not chunk:
            self._loop.remove_reader(self._descriptor)
        self._length += len(chunk)
        self._head += chunk[: self._max_bytes + _SPARE_BYTES - len(self._head)]
        self._tail = (self._tail + chunk)[-_TAIL_BYTES - _SPARE_BYTES :]
        return bool(chunk)

    @property
    def truncated(self) -> bool:
        return self._length > self._max_bytes

    def head(self) -> str:
        if not self.truncated:
            return self._head.decode(errors="replace")
        data = self._masked(self._head)
        whole = data if self._length == len(self._head) else data[:-_SPARE_BYTES]
        return whole[: self._max_bytes].decode(errors="replace")

    def tail(self) -> str:
        data = self._masked(self._tail)
        whole = data if self._length == len(self._tail) else data[_SPARE_BYTES:]
        return whole[-_TAIL_BYTES:].decode(errors="replace")

    def _masked(self, data: bytes | bytearray) -> bytes:
        return self._step.mask(data.decode(errors="replace")).encode()

    def drain(self) -> None:
        """What a pipe can hold, and no more: a process that escaped may be writing still."""
        for _ in range(_PIPE_BYTES // _READ_BYTES):
            if not self._read():
                break


def _failure(name: str, exit_code: int, stdout: _Capture, stderr: _Capture) -> StepError:
    out, err = stdout.tail(), stderr.tail()
    said = (err.strip() or out.strip())[-_SHOWN_CHARACTERS:]
    message = f"{name} {describe_exit(exit_code)}"
    context = {"exit_code": exit_code, "stdout": out, "stderr": err}
    return StepError("COMMAND_FAILED", f"{message}: {said}" if said else message, context=context)
