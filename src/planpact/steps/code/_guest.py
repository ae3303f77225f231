"""The first thing to run inside the sandbox: it sets the limits, and then runs the program.

Its text is given to a bare interpreter, so it imports only the standard library. The program can
tamper with all of it, and so the limits are the kernel's and the host's.
"""

import _thread
import ast
import errno
import json
import os
import resource
import sys
from types import CodeType

FILENAME, RESULT = "<code>", "_planpact_result"


class Host:
    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._lock = descriptor, _thread.allocate_lock()
        self._reader = open(descriptor, "rb", closefd=False)  # noqa: SIM115
        self.job = json.loads(self._reader.readline())

    def tell(self, kind: str, value: object) -> None:
        pieces, length = [], 0
        try:
            for each in json.JSONEncoder(allow_nan=False, ensure_ascii=False).iterencode(value):
                pieces.append(each.encode())
                length += len(pieces[-1])
                if length > self.job["bounds"]["max_output_bytes"] and kind in (
                    "called",
                    "returned",
                ):
                    return self.tell("too large", length)
        except (TypeError, ValueError, RecursionError) as error:
            return self.tell("not json", text_of(error))
        data = memoryview(b'["%s",%s]\n' % (kind.encode(), b"".join(pieces)))
        while data:
            data = data[os.write(self._descriptor, data) :]

    def function(self, name: str) -> object:
        def function(*arguments: object, **keywords: object) -> object:
            with self._lock:
                self.tell("called", [name, arguments, keywords])
                answer = json.loads(self._reader.readline())
            if len(answer) > 1:
                raise (TypeError if answer[0] == "TypeError" else RuntimeError)(answer[1])
            return answer[0]

        return function


def text_of(error: BaseException) -> str:
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    return str(text)[:1500].encode(errors="replace").decode()


def limit_passed(error: BaseException) -> str | None:
    if isinstance(error, MemoryError) or "can't start new thread" in text_of(error):
        return "memory"
    number, trace = getattr(error, "errno", None), error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    # A socket with nothing to read gives the same number as a refused fork.
    names = trace.tb_frame.f_code.co_names if trace else ()
    if number == errno.EAGAIN and any("fork" in each or "spawn" in each for each in names):
        return "processes"
    return {errno.EMFILE: "descriptors", errno.ENOMEM: "memory"}.get(number or 0)


def line_of(error: BaseException) -> int | None:
    line, trace = getattr(error, "lineno", None), error.__traceback__
    while trace:
        line = trace.tb_lineno if trace.tb_frame.f_code.co_filename == FILENAME else line
        trace = trace.tb_next
    return line if isinstance(line, int) else None


def compiled(code: str) -> CodeType:
    tree = ast.parse(code, FILENAME)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        kept = ast.Assign([ast.Name(RESULT, ast.Store())], last.value)
        tree.body[-1] = ast.fix_missing_locations(ast.copy_location(kept, last))
    program: CodeType = compile(tree, FILENAME, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    return program


def evaluate(program: CodeType, names: dict[str, object]) -> object:
    """As the interpreter would, it waits for the program's threads."""
    try:
        if awaited := eval(program, names):
            __import__("asyncio").run(awaited)
    except SystemExit as error:
        if error.code:
            raise
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    return names.get(RESULT)


def main() -> None:
    host = Host(int(sys.argv.pop()))
    job, bounds = host.job, host.job["bounds"]
    os.environ.clear()
    for limit, most in (
        (resource.RLIMIT_AS, bounds["max_memory_bytes"]),
        (resource.RLIMIT_NOFILE, bounds["max_descriptors"]),
        (resource.RLIMIT_CPU, bounds["max_time_ms"] // 1000 * (os.cpu_count() or 1) + 2),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(limit)[1]
        resource.setrlimit(limit, (most if hard < 0 else min(most, hard),) * 2)
    # Its own module, so that dataclasses and pickle find what it defines.
    module = sys.modules["__main__"] = type(sys)("__main__")
    names = vars(module)
    names.update({each: host.function(each) for each in job["functions"]} | job["variables"])
    vars(sys.modules["builtins"]).update(exit=sys.exit, quit=sys.exit)
    program = None
    try:
        program = compiled(job["code"])
        host.tell("returned", evaluate(program, names))
    except BaseException as error:
        line, what, error.__traceback__ = line_of(error), limit_passed(error), None
        names.clear()  # It may have left no memory to answer with.
        kind = type(error).__name__[:100]
        if isinstance(error, SyntaxError):  # Only one in the program itself goes by that name.
            kind = "builtins.SyntaxError" if program else "SyntaxError"
        host.tell("limit", what) if what else host.tell("raised", [kind, text_of(error), line])


if __name__ == "__main__":
    main()
