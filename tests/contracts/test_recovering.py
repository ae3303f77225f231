"""An instance is had back from its journal, and its effects can ask who and what they are for."""

import functools
import subprocess
import sys

import pytest

from planpact.audit import audit_journals
from planpact.contracts import EffectContext, EffectFailed, generate_package, recover
from planpact.exceptions import StoreError, UsageError
from tests.contracts.making import import_generated, module_of
from tests.contracts.test_statecharts import Clock, Log, load

CHART = """
initial: open
context: {paid: {type: integer, default: 0}}
states:
  open:
    entry: greet
    after: {ms: 1000, send: nudge}
    states: {last: {history: shallow}, a: , b: }
  away:
  closed: {outcome: success, entry: thank}
events:
  pay:
    payload: {type: object, required: [cents], properties: {cents: {type: integer}}}
    facts: {card: boolean}
  nudge:
  leave:
  back:
  close:
effects: {greet: , charge: , mail: , thank: }
transitions:
  - {id: pay, from: a, on: pay, assign: {paid: payload.cents}, do: [charge, mail], to: b}
  - {id: nudge, from: open, on: nudge, do: mail}
  - {id: leave, from: open, on: leave, to: away}
  - {id: back, from: away, on: back, to: last}
  - {id: close, from: b, on: close, to: closed}
"""
FLAT = """
initial: a
counters: {n: {max: 1}}
states: {a: , b: , closed: {outcome: success}}
events:
  pay:
    payload: {type: object, required: [cents], properties: {cents: {type: integer}}}
    facts: {card: boolean}
  close:
effects: {greet: , charge: , mail: , thank: }
transitions:
  - {id: pay, from: a, on: pay, set: {n: 1}, do: [charge, mail], to: b}
  - {id: close, from: b, on: close, do: [greet, thank], to: closed}
"""
both = pytest.mark.parametrize("text", [CHART, FLAT], ids=["statechart", "flat"])


def module_for(tmp_path, text):
    return module_of(import_generated(load(tmp_path / "c", text), tmp_path), "m")


class Keys(list):
    def __getattr__(self, effect):
        return lambda event, given: self.append(given.idempotency_key)


def story(module, it, clock):
    """Each step is skipped if the instance shows that it has been taken."""
    is_chart = hasattr(module, "Context")
    if is_chart and it.timers and it.timers[0].due_at <= 1_001_000:
        clock.now = 1002
        it.send_due()
    if it.active == {"a"}:
        it.send(module.Pay(cents=5, card=True))
    if is_chart and it.active == {"b"} and not it.timers:
        it.send(module.Leave())
    if it.active == {"away"}:
        it.send(module.Back())
    if it.outcome is None:
        it.send(module.Close())


@both
def test_from_any_record_it_goes_on_to_the_same_end_and_repeats_nothing_that_is_recorded(
    tmp_path, text
):
    module, clock, whole = module_for(tmp_path, text), Clock(), tmp_path / "whole.jsonl"
    timed = {"clock": clock} if text is CHART else {}
    first = module.start(keys := Keys(), journal=whole, **timed)
    story(module, first, clock)
    lines = whole.read_text().splitlines(keepends=True)
    for length in range(1, len(lines) + 1):
        (cut := tmp_path / f"{length}.jsonl").write_text("".join(lines[:length]))
        recorded = sum('"kind":"action"' in each for each in lines[:length])
        clock.now = 1002 if any('"timer"' in each for each in lines[:length]) else 1000
        it = recover(module.MACHINE, again := Keys(), cut, clock=clock)
        assert again == []
        if it.pending:
            it.resume()
            assert again == keys[recorded : recorded + len(again)]
        story(module, it, clock)
        assert len(again) == len(keys) - recorded
        assert (it.id, it.outcome, it.context, it.counters) == (
            *(first.id, "success"),
            *(first.context, first.counters),
        )
        assert [it.status for it in audit_journals([cut], contracts=[tmp_path / "c"])] == ["valid"]
    assert len(set(keys)) == len(keys)


DYING = """
import os, sys
from made import m

class Shop:
    def __getattr__(self, effect):
        return lambda event: None
    def charge(self, event):
        open("charged", "a").write("x")
        os._exit(9)

m.start(Shop(), journal="j.jsonl").send(m.Pay(cents=5, card=True))
"""


@both
def test_an_effect_that_a_crash_cut_short_can_be_said_to_have_happened(tmp_path, text):
    generate_package(load(tmp_path / "c", text), tmp_path / "made")
    assert subprocess.run([sys.executable, "-c", DYING], cwd=tmp_path).returncode == 9
    it = recover(module_for(tmp_path, text).MACHINE, log := Log(), tmp_path / "j.jsonl")
    assert (it.pending.id, it.next_effect, it.active) == ("pay", "charge", {"a"})
    it.resume(happened=True)
    assert (log, it.active, it.next_effect) == (["mail"], {"b"}, None)


@both
def test_an_abandoned_transition_is_not_taken_by_recovery(tmp_path, text):
    class Failing(Log):
        def mail(self, event):
            raise OSError

    module, path = module_for(tmp_path, text), tmp_path / "j.jsonl"
    it = module.start(Failing(), journal=path)
    with pytest.raises(EffectFailed):
        it.send(module.Pay(cents=5, card=True))
    assert recover(module.MACHINE, Log(), path).next_effect == "mail"
    it.abandon()
    assert recover(module.MACHINE, Log(), path).save() == it.save()


@both
def test_across_a_change_of_contract_it_starts_from_the_save_that_crossed_it(tmp_path, text):
    old, path = module_for(tmp_path, text), tmp_path / "j.jsonl"
    it = old.start(Log(), journal=path)
    it.send(old.Pay(cents=5, card=True))
    saved, new = it.save(), module_for(tmp_path, text + "ignored: [{in: closed, on: close}]")
    with pytest.raises(UsageError, match="another version of the contract"):
        recover(new.MACHINE, Log(), path, saved=saved)
    new.restore(saved, Log(), journal=path, allow_changed_contract=True).send(new.Close())
    with pytest.raises(UsageError, match="give as saved="):
        recover(new.MACHINE, Log(), path)
    assert recover(new.MACHINE, Log(), path, saved=saved).outcome == "success"
    with pytest.raises(UsageError, match="the save is not of this journal"):
        recover(new.MACHINE, Log(), path, saved=new.start(Log(), journal=tmp_path / "k").save())


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda text: text.replace('"cents":5', '"cents":6'), "j.jsonl:2: the journal is damaged"),
        (lambda text: text[:-9], "j.jsonl:4: this record was not written whole"),
        (lambda text: "", "the journal is empty"),
    ],
)
def test_a_journal_that_is_not_whole_is_refused_and_left_alone(tmp_path, spoil, said):
    module, path = module_for(tmp_path, FLAT), tmp_path / "j.jsonl"
    module.start(Log(), journal=path).send(module.Pay(cents=5, card=True))
    path.write_text(spoilt := spoil(path.read_text()))
    with pytest.raises(StoreError, match=said):
        recover(module.MACHINE, Log(), path)
    assert path.read_text() == spoilt


def test_the_instance_that_was_thought_dead_cannot_write_beside_the_recovered_one(tmp_path):
    module, path = module_for(tmp_path, FLAT), tmp_path / "j.jsonl"
    old = module.start(log := Log(), journal=path)
    recover(module.MACHINE, Log(), path).send(module.Pay(cents=5, card=True))
    with pytest.raises(StoreError, match="another instance"):
        old.send(module.Pay(cents=5, card=True))
    assert log == []


def test_only_an_effect_that_asks_for_its_context_is_given_it(tmp_path):
    seen = {}

    def with_session(method):
        @functools.wraps(method)
        def call(self, *arguments):
            return method(self, *arguments, "session")

        return call

    def passing_on(method):
        return functools.wraps(method)(lambda *arguments: method(*arguments))

    class Shop:
        def charge(self, event, retries=3):
            seen["charge"] = retries

        @with_session
        def mail(self, event, session):
            seen["mail"] = session

        @passing_on
        def greet(self, event, given: "EffectContext | None" = None):
            seen["greet"] = given.id

        def thank(self, event, given):
            seen["thank"] = given.context

    module = module_for(tmp_path, FLAT)
    story(module, it := module.start(Shop()), None)
    assert seen == {"charge": 3, "mail": "session", "greet": it.id, "thank": None}


def test_keys_do_not_repeat_across_saves_without_a_journal(tmp_path):
    module, keys = module_for(tmp_path, CHART), Keys()
    it = module.start(keys)
    for _ in range(3):
        it = module.restore(it.save(), keys)
        it.send(module.Nudge())
    assert len(set(keys)) == len(keys) == 4
