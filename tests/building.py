"""Plans, contexts and waits that many tests need."""

import asyncio
import time
import uuid
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
from attrs import evolve

from planpact import ExecutionContext

ROOT = Path(__file__).parent.parent
ENVIRONMENT = {"tenant": "acme"}

# Copied from the spec, not read from the contract, so that a change to the contract shows.
PATHS = {
    "success": """validate_completion capture_metadata set_success_status persist_result emit_event
        update_plan_state release_resources return_result""",
    "partial": """classify_failure aggregate_errors validate_partial_progress preserve_output
        capture_metadata set_partial_status persist_result emit_event mark_incomplete
        return_result""",
    "failure": """identify_cause classify_severity halt_execution capture_failure_context
        truncate_result validate_consistency set_error set_failure_status persist_result emit_event
        release_resources notify_error_handler return_result""",
}
PATHS = {outcome: names.split() for outcome, names in PATHS.items()}


def uid(number):
    return str(uuid.UUID(int=number, version=4))


def step(number, action, payload=None, needs=(), **fields):
    depends_on = {"depends_on": [uid(each) for each in needs]} if needs else {}
    return {"id": uid(number), "action": action, "payload": payload or {}, **depends_on, **fields}


def plan(*steps, **fields):
    return {
        "id": uid(999_999),
        "version": 1,
        "created_at": 1_700_000_000_000,
        "name": "test",
        "context_requirements": ["tenant"],
        "steps": list(steps),
        **fields,
    }


def node(name, action, payload=None, **fields):
    """A step of a version 2 plan."""
    return {"id": name, "action": action, **({"payload": payload} if payload else {}), **fields}


def flow(*steps, **fields):
    """A version 2 plan."""
    return {"version": 2, "name": "test", "steps": list(steps), **fields}


def fates(result):
    return {name: each.status for name, each in result.steps.items()}


def retrying(*codes, attempts=3, **fields):
    return {"max_attempts": attempts, "retryable_error_codes": list(codes), **fields}


def context(document, **changes):
    return evolve(ExecutionContext.new(document, environment=ENVIRONMENT), **changes)


def run(executor, document):
    return executor.run(document, environment=ENVIRONMENT)


def execute(executor, document, **changes):
    return executor.execute(document, context(document, **changes))


def journal(executor, result):
    return asyncio.run(executor.journal(result.execution_id))


def actions_in(records):
    return [record["action"] for record in records if record["kind"] == "action"]


def transitions_in(records, machine):
    return [record["transition"] for record in records if record.get("machine") == machine]


def statuses(result):
    return [each.status for each in result.steps.values()]


def codes(error):
    return [error.error_code, *codes(error.cause)] if error else []


def eventually(condition):
    """Waits for what must come, however slow the machine is."""
    give_up_at = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(0.01)
    return value


def descendants(pid=None):
    """The facts of each that lives. They are read at once, since any may end between two reads."""
    found = []
    for each in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found.append(SimpleNamespace(**each.as_dict(["pid", "name", "status", "cpu_times"])))
    return [
        it for it in found if it.status != psutil.STATUS_ZOMBIE and None not in vars(it).values()
    ]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def due_ids(store, now_ms, limit):
    return [each.execution_id for each in await store.due(now_ms, limit)]
