"""What every result must satisfy, whichever probe asked for it."""

from collections.abc import Iterator

from planpact.conformance.answers import ERROR_FIELDS, RESULT_FIELDS, Document, Run
from planpact.generated.models import ExecutionContext, Plan

Fault = tuple[str, str, object]
"""The clause, what was expected and what was seen."""


def misshapen(run: Run) -> Iterator[Fault]:
    result = run.result
    if differences := _differences(result, RESULT_FIELDS):
        yield "DOC-8", "exactly the fields of a result", differences
    if not isinstance(result.get("result_payload", {}), dict):
        yield "DOC-8", "an object as result_payload", repr(result["result_payload"])
    if (result.get("error") is None) != (run.status == "success"):
        yield "DOC-8", "an error that is null exactly on success", run
    elif run.status != "success" and not run.errors:
        yield "DOC-9", "an error with the contract's fields", repr(result["error"])
    for error in run.errors:
        yield from _misshapen_error(error)


def _misshapen_error(error: Document) -> Iterator[Fault]:
    if missing := [name for name in ERROR_FIELDS if name not in error]:
        yield "DOC-9", "all the fields of an error", f"no {', '.join(missing)}"
        return
    code, message, step_id, severity, recoverable, cause, context = map(error.get, ERROR_FIELDS)
    for name, holds, expected in (
        ("error_code", isinstance(code, str) and 1 <= len(code) <= 50, "1 to 50 characters"),
        ("message", isinstance(message, str) and len(message) <= 1000, "at most 1000 characters"),
        ("step_id", isinstance(step_id, str | None), "an id or null"),
        ("severity", severity in ("warn", "error", "fatal"), "warn, error or fatal"),
        ("recoverable", recoverable is (severity != "fatal"), "true unless it is fatal"),
        ("cause", isinstance(cause, dict | None), "an error or null"),
        ("context", isinstance(context, dict), "an object"),
    ):
        if not holds:
            yield "DOC-9", f"an error's {name} to be {expected}", repr(error[name])


def untrue(run: Run, plan: Plan, ctx: ExecutionContext) -> Iterator[Fault]:
    """Where the result of a sound plan says other than what the witness saw."""
    returned = [call for call in run.calls if call.returned]
    if run.status == "success":
        succeeded = {call.script for call in returned}
        if others := sum(step.id not in succeeded for step in plan.steps):
            seen = f"success, though {others} of {len(plan.steps)} step(s) failed or never ran"
            yield "OUT-1", "success only if every step succeeded", seen
    for name, wanted in (
        ("plan_id", plan.id),
        ("execution_id", ctx.execution_id),
        ("steps_total", len(plan.steps)),
        ("steps_executed", len(run.outputs)),
    ):
        if run.result.get(name) != wanted:
            yield "DOC-8", f"{name} {wanted!r}", repr(run.result.get(name))
    given = [(call.script, call.output) for call in returned]
    if invented := [each for each in run.outputs.items() if each not in given]:
        yield "DOC-8", "only outputs that handlers returned", repr(dict(invented))
    # Where steps run at once, a failure may cancel one whose handler has just returned.
    if run.status != "failure":
        for call in returned:
            if not call.overdue and call.script not in run.outputs:
                yield "DOC-8", "the output of each step that succeeded", f"none of {call.script}"


def _differences(document: Document, names: tuple[str, ...]) -> str:
    missing = [f"no {name}" for name in names if name not in document]
    return ", ".join(missing + [f"also {name}" for name in document if name not in names])
