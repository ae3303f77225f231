"""Turning what a person asks for into decisions on the steps that wait."""

from collections.abc import Sequence
from typing import Any

from planpact.documents.problems import did_you_mean, quote, shorten
from planpact.documents.schemas import Schema
from planpact.documents.values import MAX_DOCUMENT_BYTES, NotJson, Snapshot, same_value, valid_text
from planpact.exceptions import InvalidDocument, UsageError
from planpact.generated.errors import ErrorCode
from planpact.recovery.decisions import Decision, Verdict
from planpact.recovery.history import Histories
from planpact.recovery.status import Question, trails

MAX_WORDS = 1000
_STATES = {"approve": "awaiting_approval", "reject": "awaiting_approval"}
_CALLED = {"awaiting_approval": "waiting for approval", "in_doubt": "in doubt"}


def checked_words(name: str, text: object, *, required: bool) -> str | None:
    if text is None and not required:
        return None
    if not isinstance(text, str) or len(text) > MAX_WORDS or (required and not text.strip()):
        raise UsageError(f"{name} is {'some ' * required}text of up to {MAX_WORDS} characters")
    return valid_text(text)


def decisions_on(
    histories: Histories, earlier: Sequence[Decision], step: str, asked: Decision
) -> dict[str, Decision]:
    """By path. `asked` has the verdict and who gave it. Empty if it repeats an earlier one."""
    state = _STATES.get(asked.verdict, "in_doubt")
    everything = list(trails(next(iter(histories.values())), histories))
    named = [it for it in everything if step in (it.path, _without_index(it.path))]
    in_rollback = any(each.history.opened["body"].get("undoes") for each in named)
    if any(each.verdict == "cancel" for each in earlier) and not in_rollback:
        raise UsageError(f"{quote(step)} cannot be decided: its run has been cancelled")
    answered = {each.question for each in earlier}
    waiting = [it for it in named if it.trail.state == state and it.key not in answered]
    if open_ := [each for each in waiting if not each.has_expired(asked.at)]:
        return {each.path: _answer(each, asked) for each in open_}
    places = {(each.history.id, each.trail.address) for each in named}
    before = [
        it for it in earlier if it[:2] in places and _STATES.get(it.verdict, "in_doubt") == state
    ]
    if before and not waiting:
        check_agrees(step, asked, before[-1])
        return {}
    raise UsageError(_why_not(step, state, named, everything, expired=bool(waiting)))


def check_agrees(path: str, asked: Decision, standing: Decision) -> None:
    if standing.verdict != asked.verdict or not same_value(standing.output, asked.output):
        raise UsageError(f"{path} has already been decided: {standing.verdict}, by {standing.by}")


def _without_index(path: str) -> str:
    return path.rpartition("[")[0] if path.endswith("]") else path


def _answer(question: Question, asked: Decision) -> Decision:
    record = question.trail.last
    if asked.verdict == "output":
        schema = Schema(record["body"]["output_schema"])
        if problems := schema.problems(asked.output, ErrorCode.INVALID_OUTPUT, "/output"):
            raise InvalidDocument(problems)
    execution_id, step, wait, attempt = question.key
    digest = record.get("payload_digest")
    return asked._replace(
        execution_id=execution_id, step=step, wait=wait, attempt=attempt, payload_digest=digest
    )


def _why_not(
    step: str, state: str, named: list[Question], everything: list[Question], *, expired: bool
) -> str:
    if expired:
        return f"the approval of {quote(step)} has expired"
    others = [each.path for each in everything if each.trail.state == state]
    now = f"it is {named[0].trail.state.replace('_', ' ')}" if named else "it has not had its turn"
    if named and named[0].trail.state == "running" and state == "in_doubt":
        now += "; if its owner has died, resume the run first"
    advice = did_you_mean(step, others) or shorten(f"These are: {', '.join(others)}.", 300)
    return f"{quote(step)} is not {_CALLED[state]}: {now}. {advice if others else 'No step is.'}"


def asking(
    verdict: Verdict, now_ms: float, by: object, reason: object, output: Any = None
) -> Decision:
    try:
        copy = Snapshot(output, MAX_DOCUMENT_BYTES // 2).value
    except NotJson as error:
        raise UsageError(f"the output is not JSON: {error.path}: {error.reason}") from None
    name = checked_words("by", by, required=verdict != "cancel")
    why = checked_words("reason", reason, required=False)
    return Decision("", "", "", 0, verdict, int(now_ms), name, why, None, copy)
