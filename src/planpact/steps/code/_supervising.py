"""Seeing a program to its end, in either runtime: its clock, its calls and its errors."""

import asyncio
import keyword
import re
import time
from collections import Counter
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any

from planpact import StepContext, StepError
from planpact.documents.values import NotJson, Snapshot, valid_text
from planpact.steps.code._sandbox import (
    Bounds,
    Called,
    Job,
    Printed,
    Raised,
    Returned,
    Sandbox,
    not_json,
)

__all__ = ["Bounds", "supervise"]

_SHOWN_CHARACTERS = 2000


async def supervise(
    runtime: str,
    code: str,
    inputs: Mapping[str, Any],
    bounds: Bounds,
    allows: Callable[[str], bool],
    step: StepContext,
) -> tuple[Any, str]:
    """Its result, and what it printed."""
    functions = _functions(list(filter(allows, step.callable_actions())))
    named = {name: it for name, it in inputs.items() if _is_name(name) and name != "call"}
    job = Job(code, named | {"inputs": inputs}, ["call", *functions.keys() - named], bounds)
    printed = Printed(bounds)
    sandbox = await _sandbox(runtime, job, printed)
    try:
        await sandbox.start()
        left_s, answer = bounds.max_time_ms / 1000, None
        for number in range(bounds.max_calls + 1):
            began_s = time.monotonic()
            try:
                async with asyncio.timeout(left_s):
                    event = await sandbox.advance(answer)
            except TimeoutError:
                raise bounds.passed("time") from None
            left_s -= time.monotonic() - began_s
            printed.check()
            if isinstance(event, Returned):
                return _checked(event.value), printed.data.decode(errors="replace")
            if isinstance(event, Raised):
                raise _failure(event, step)
            if number < bounds.max_calls:
                answer = await _answer(event, functions, allows, step)
        raise bounds.passed("calls")
    except StepError as error:
        if said := step.mask(printed.data.decode(errors="replace"))[-_SHOWN_CHARACTERS:]:
            error.context["stdout"] = said
        raise
    finally:
        sandbox.kill()


async def _sandbox(runtime: str, job: Job, printed: Printed) -> Sandbox:
    if runtime == "cpython":
        from planpact.steps._shared.confinement import bubblewrap
        from planpact.steps.code._cpython import CPython

        return CPython(await bubblewrap(), job, printed)
    if find_spec("pydantic_monty") is None:
        message = "code.run needs an extra: pip install 'planpact[code]'"
        raise StepError("CONFINEMENT_UNAVAILABLE", message)
    from planpact.steps.code._monty import Monty

    return Monty(job, printed)


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def _functions(actions: list[str]) -> dict[str, str]:
    """The action that each stands for. A name that two would share stands for neither."""
    spelt = {each: re.sub(r"\W", "_", each) for each in actions}
    counts = Counter([*spelt.values(), "call", "inputs"])
    return {name: it for it, name in spelt.items() if counts[name] == 1 and _is_name(name)}


async def _answer(
    event: Called, functions: dict[str, str], allows: Callable[[str], bool], step: StepContext
) -> Returned | Raised:
    given = [functions[event.function]] if event.function in functions else []
    match [*given, *event.arguments]:
        case [str(action)]:
            payload = event.keywords
        case [str(action), dict(first)]:
            payload = first | event.keywords
        case _:
            return Raised("TypeError", "an action takes its payload as one dict, or as keywords")
    try:
        if not allows(action):
            message = f"the host does not let code call {action!r} (code.allow_actions)"
            raise StepError("CALL_NOT_ALLOWED", message)
        return Returned(await step.call(action, payload))
    except StepError as error:
        if error.severity == "fatal":
            raise
        doubt = " (unanswered: it may have had its effect)" if error.unanswered else ""
        return Raised("RuntimeError", f"{error}{doubt}")


def _checked(result: Any) -> Any:
    try:
        return Snapshot({"result": result}).value["result"]
    except NotJson as error:
        raise not_json(f"{error.path}: {error.reason}") from None


def _failure(raised: Raised, step: StepContext) -> StepError:
    kind, message = (step.mask(valid_text(each))[:900] for each in raised[:2])
    place = f"line {raised.line}: " if raised.line else ""
    code = "CODE_SYNTAX_ERROR" if kind == "SyntaxError" else "CODE_ERROR"
    text = f"{place}{kind}: {message}".removesuffix(": ")
    return StepError(code, text, context={"exception": kind, "line": raised.line})
