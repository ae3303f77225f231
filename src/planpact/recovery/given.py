"""The outputs that a person gives with a redrive, for steps that were done by hand."""

from collections.abc import Iterator, Mapping
from typing import Any

from planpact.actions.outcomes import Output
from planpact.actions.secrets import Secrets
from planpact.documents.problems import Problem, did_you_mean, pointer, quote
from planpact.documents.schemas import Schema
from planpact.documents.values import NotJson, Snapshot
from planpact.exceptions import InvalidDocument, UsageError
from planpact.generated.errors import ErrorCode
from planpact.plans.checks import Registered
from planpact.recovery.deciding import checked_words
from planpact.recovery.history import Histories, History, RecordedStep

Given = dict[str, Mapping[str, Any]]


def given_outputs(
    history: History,
    histories: Histories,
    outputs: object,
    said: tuple[object, object],
    actions: Registered,
    secrets: Secrets,
    max_bytes: int,
) -> Given:
    """For the successor of `history`. `said` is who gives them, and why."""
    given = _still_owed(history, histories)
    if not isinstance(outputs, Mapping):
        raise UsageError("outputs is a mapping, from a step's path to its output")
    if not outputs:
        return given
    by = checked_words("user_id, which says who gives the outputs,", said[0], required=True)
    reason = checked_words("reason", said[1], required=False)
    for path, value in outputs.items():
        step = _step_at(str(path), history, histories)
        if refusal := _refusal(step, histories):
            raise UsageError(f"step {quote(path)} cannot be given an output: {refusal}")
        at = pointer(["outputs", path])
        try:
            output = Snapshot(value, max_bytes).value
        except NotJson as error:
            problem = Problem(ErrorCode.INVALID_OUTPUT, at + error.path, error.reason)
            raise InvalidDocument([problem]) from None
        if problems := list(_misfits(step, output, actions, at)):
            raise InvalidDocument(problems)
        masked = secrets.mask_output(Output(output, 0)).value
        given[path] = {"output": masked, "by": by, **({"reason": reason} if reason else {})}
    return given


def _still_owed(history: History, histories: Histories) -> Given:
    """Those that it was given, and that its successor would not find among its calls."""
    owed = {}
    for path, each in history.given.get("given", {}).items():
        try:
            step = _step_at(path, history, histories)
        except UsageError:  # The run did not come so far.
            step = None
        if not (step and step.succeeded and step.payload):
            owed[path] = each
    return owed


def _step_at(path: str, history: History, histories: Histories) -> RecordedStep:
    address, _, rest = path.partition("/")
    try:
        step = history.find(address)
    except (LookupError, ValueError):
        advice = did_you_mean(address, [each["id"] for each in history.planned_steps]) or ""
        raise UsageError(f"the run has no step {quote(address)}. {advice}".strip()) from None
    if step.address != address:
        raise UsageError(f"the run has no step {quote(address)}")
    if not rest:
        return step
    if step.succeeded or not (step.children and step.children[-1] in histories):
        raise UsageError(f"step {quote(address)} has no child plan that is left to do")
    return _step_at(rest, histories[step.children[-1]], histories)


def _refusal(step: RecordedStep, histories: Histories) -> str | None:
    if step.meta.status in ("succeeded", "omitted"):
        return f"it {'succeeded' if step.succeeded else 'was omitted'}"
    if step.is_call:
        return "it is a call of a durable handler; give the output of the handler's step"
    if "first_of" in step.planned:
        return "it is a first_of; give the output of one of its steps"
    if step.is_group and step.planned.get("approval", False) is not False:
        return "each of its items or rounds has an approval; give their outputs"
    under = [step]
    for each in under:
        has_run = each.is_approved or each.attempts or each.has_output or each.unanswered
        is_asked = each is step or each.payload is not None
        if each.planned.get("approval", False) is not False and is_asked and not has_run:
            whose = "its approval" if each is step else f"the approval of {each.address}"
            return f"{whose} was not granted"
        children = filter(None, map(histories.get, each.children))
        under += [*each.parts, *(it for child in children for it in child.steps.values())]
    return None


def _misfits(step: RecordedStep, output: Any, actions: Registered, at: str) -> Iterator[Problem]:
    planned, code = step.planned, ErrorCode.INVALID_OUTPUT
    if step.action in actions:
        schema = actions[step.action].output_schema
    else:
        schema = Schema(
            {"type": "null"}
            if "sleep" in planned
            else planned.get("receive", {}).get("schema", True)
        )
    collects = step.is_group and planned.get("repeat", {}).get("collect", False)
    values = [(at, output)]
    for _ in range(("for_each" in planned and not step.owner) + collects):
        for place, value in values:
            yield from Schema({"type": "array"}).problems(value, code, place)
        lists = ((place, it) for place, it in values if isinstance(it, list))
        values = [(f"{place}/{n}", each) for place, it in lists for n, each in enumerate(it)]
    for place, value in values:
        yield from schema.problems(value, code, place)
