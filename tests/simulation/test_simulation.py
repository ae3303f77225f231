"""A short campaign, and the bugs that it must be able to find."""

from unittest import mock

import pytest

from planpact.driver.execution import Execution
from planpact.generated import step as machine
from planpact.generated.step import State
from planpact.plans.resolving import Resolved
from planpact.recovery import undoing
from planpact.scheduler import replay
from planpact.scheduler.budget import Ledger
from planpact.scheduler.step_run import StepRun
from planpact.stores.memory import MemoryStore
from tests.simulation.simulating import simulate


def test_a_seed_gives_the_same_run_each_time():
    def story(seed):
        simulation = simulate(seed)
        journals = [
            [(it["at"], it.get("step"), it.get("transition")) for it in each]
            for each in simulation.journals.values()
        ]
        return journals, simulation.effects

    assert [story(seed) for seed in range(10)] == [story(seed) for seed in range(10)]


def takes_every_lost_attempt_for_idempotent():
    fire = StepRun.fire

    def wrongly(run, event, extra=None):
        if isinstance(event, machine.OwnerDied):
            event = machine.OwnerDied(idempotent=True, output_schema=True)
        fire(run, event, extra)

    return mock.patch.object(StepRun, "fire", wrongly)


def does_not_fence():
    append = MemoryStore.append

    def wrongly(store, batch):
        if batch.stretch.seq:
            batch = batch._replace(claim=store._claims.setdefault(batch.claim.root, batch.claim))
        append(store, batch)

    return mock.patch.object(MemoryStore, "append", wrongly)


def does_not_wait_for_a_commit():
    commit = Execution._commit

    def wrongly(execution, command):
        commit(execution, command)
        execution._paused = execution._paused and bool(
            command.result or command.entries[-1].kind == "seal"
        )

    return mock.patch.object(Execution, "_commit", wrongly)


def forgets_attempts_in_a_replay():
    fire_step = replay._fire_step

    def wrongly(scheduler, record, given):
        fire_step(scheduler, record, given)
        run = scheduler.board.find(record["step"])
        run.attempts = 0 if run.state is State.BACKOFF else run.attempts

    return mock.patch.object(replay, "_fire_step", wrongly)


def carries_an_approval_into_a_redrive():
    set_call = StepRun.set_call

    def wrongly(run, payload):
        set_call(run, payload)
        run.is_approved = run.precedent is not None

    return mock.patch.object(StepRun, "set_call", wrongly)


def redrives_by_position():
    return mock.patch.object(Resolved, "digest", return_value="0" * 64)


def reserves_no_estimate():
    return mock.patch.object(Ledger, "must_wait", return_value=False)


def undoes_nothing():
    return mock.patch.object(undoing, "_effects", return_value=[])


@pytest.mark.parametrize(
    ("plant", "found"),
    [
        (takes_every_lost_attempt_for_idempotent, "had its effect"),
        (does_not_fence, "chain is broken|is damaged"),
        (does_not_wait_for_a_commit, "had its effect|share an idempotency key|made again"),
        (forgets_attempts_in_a_replay, "count of attempts"),
        (carries_an_approval_into_a_redrive, "runs unapproved"),
        (redrives_by_position, "had its effect|with no effect|share an idempotency key"),
        (reserves_no_estimate, "budget is passed"),
        (undoes_nothing, "says nothing of an effect"),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_a_planted_bug_is_found(plant, found):
    """By the invariants alone. The auditor would find some of them first."""
    no_audit = mock.patch("tests.simulation.invariants.audit_journals", return_value=())
    with plant(), no_audit, pytest.raises(Exception, match=found):
        list(map(simulate, range(600)))
