"""Bringing a new scheduler to where a journal left off.

Each recorded event is fired again, and what it does to the world is dropped. The records that this
makes must be those that follow in the journal; any left over are what the last owner never wrote.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

from planpact.documents.values import compact, freeze
from planpact.exceptions import StoreError
from planpact.generated import execution, step
from planpact.journal.chain import Entry
from planpact.plans.errors import error_from
from planpact.plans.resolving import Resolved
from planpact.recovery.history import Document
from planpact.scheduler.messages import Command, Commit
from planpact.scheduler.run import Scheduler
from planpact.scheduler.step_effects import IN_FLIGHT

_COMPARED = ("transition", "step", "action", "status")


def replay(scheduler: Scheduler, records: Sequence[Document]) -> list[Command]:
    """For a run that had ended, the commands that remain. Otherwise `Recovered` comes next."""
    board = scheduler.board
    board.submitted_at = board.outbox.now = records[0]["at"]
    expected: deque[Entry | Command] = deque()
    for record in records[1:]:
        board.absence_ms, board.outbox.now = record["at"] - board.outbox.now, record["at"]
        if record["kind"] in ("call", "cost", "undo", "inner"):
            _take_note(scheduler, record)
            continue
        if (made := _next_entry(expected)) is None and record["kind"] == "transition":
            _fire(scheduler, record)
            for command in board.outbox.drain():
                expected += command.entries if isinstance(command, Commit) else [command]
            made = _next_entry(expected)
        fields = made and made.fields
        if not fields or any(fields.get(it) != record.get(it) for it in _COMPARED):
            raise StoreError(
                f"the journal of {board.execution_id} does not follow its contract "
                f"at record {record['seq']}"
            )
    board.turns.keep_only(lambda number: board.runs[number].queued)
    if not scheduler.course.sealed:
        return []
    entries = [each for each in expected if isinstance(each, Entry)]
    *before, finish = (each for each in expected if not isinstance(each, Entry))
    return [*before, *([Commit(entries)] if entries else []), finish]


def _next_entry(expected: deque[Entry | Command]) -> Entry | None:
    while expected:
        if isinstance(first := expected.popleft(), Entry):
            return first
    return None


def _take_note(scheduler: Scheduler, record: Document) -> None:
    """Costs are summed over the whole family, before any of it is replayed."""
    run, body = scheduler.board.find(record["step"]), record["body"]
    if record["kind"] == "call":
        run.set_call(Resolved.from_record(body))
        scheduler.board.data_bytes += len(compact(body["payload"])) * bool(run.step.payload.blanks)
    elif record["kind"] == "inner":
        scheduler.board.data_bytes += len(compact(body))
    elif "saved" in body:
        run.undo_data = freeze(body["saved"])


def _fire(scheduler: Scheduler, record: Document) -> None:
    given: dict[str, Any] = {**freeze(record.get("body", {})), **record.get("facts", {})}
    if "error" in given:
        given["error"] = error_from(given["error"])
    if "step" in record:
        _fire_step(scheduler, record, given)
        scheduler.course.perform()
        return
    event: Any = execution.MACHINE.events[record["event"]].type(**given)
    if isinstance(event, execution.StepsEnded) and event.succeeded != "none":
        scheduler.board.outputs = scheduler.resolver.outputs()
    scheduler.course.fire(event)


def _fire_step(scheduler: Scheduler, record: Document, given: dict[str, Any]) -> None:
    board = scheduler.board
    run = board.find(record["step"])
    event: Any = step.MACHINE.events[record["event"]].type(**given)
    if isinstance(event, step.TurnCame):
        run.blame_a_dependency()
        if run.payload.value is None:  # It has no template, and so no record of its call.
            run.payload = Resolved(run.step.payload.value)
    elif isinstance(event, step.AttemptExpired):
        run.timed_out_at = run.attempts
    run.retry_after_ms = record.get("wait_ms")
    run.abandoned |= "abandoned" in record
    run.rolled_back |= "rolled_back" in record
    run.unanswered |= "unanswered" in record
    did_something = "output" in given or given.get("safe") is False
    run.had_effect |= run.unanswered or (did_something and not run.step.action.idempotent)
    board.data_bytes += len(compact(given["output"])) if "output" in given else 0
    run.in_flight = run.in_flight and record["to"] in IN_FLIGHT
    run.fire(event)
    board.just_succeeded.clear()  # Its undo is in the journal already.
    if run.state is step.State.RUNNING:
        run.attempt_began()
