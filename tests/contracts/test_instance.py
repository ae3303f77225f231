import asyncio
import json

import pytest
from attrs import evolve

from planpact import InvalidDocument, StoreError, UsageError
from planpact.contracts import EffectFailed, IllegalEvent, InvalidEvent
from tests.building import uid
from tests.contracts.making import import_generated, module_of
from tests.verifying import first_break, reference_validator


class Shop:
    def __init__(self, *failing):
        self.calls, self.failing = [], list(failing)

    def __getattr__(self, name):
        def effect(event):
            if name in self.failing:
                self.failing.remove(name)
                raise ConnectionError("no route")
            self.calls.append(name)

        return effect


@pytest.fixture
def order(template, tmp_path):
    return module_of(import_generated(template.load(), tmp_path), "order")


@pytest.fixture
def pay(order):
    return order.Pay(amount=order.models.Money(cents=500, currency="EUR"), approved=True)


def records_in(path):
    records = [json.loads(line) for line in path.read_text().splitlines()]
    assert first_break(records) is None
    assert all(map(reference_validator("record").is_valid, records))
    return records


def story(path):
    return [
        " ".join(filter(None, (it["kind"], it.get("transition") or it.get("action"))))
        for it in records_in(path)
    ]


@pytest.mark.clauses("JRN-13", "JRN-14")
def test_effects_run_in_order_and_the_journal_tells_it(order, pay, tmp_path):
    shop, path = Shop(), tmp_path / "new/order.jsonl"
    instance = order.start(shop, journal=path, instance_id=uid(7))
    assert (instance.state, instance.outcome, instance.allowed) == (
        "placed",
        None,
        ("pay", "cancel"),
    )
    taken = [instance.send(each).id for each in (evolve(pay, approved=False), pay, order.Ship())]
    assert taken == ["decline_payment", "accept_payment", "ship"]
    assert shop.calls == ["record_payment", "send_receipt", "book_courier"]
    assert (instance.state, instance.outcome, instance.counters.declines) == (
        "shipped",
        "success",
        1,
    )
    assert story(path) == [
        *(
            "opened",
            "transition decline_payment",
            "transition accept_payment",
            "action record_payment",
        ),
        *("action send_receipt", "transition ship", "action book_courier", "seal"),
    ]
    declined = records_in(path)[1]
    assert (declined["execution_id"], declined["facts"], declined["counters"]) == (
        uid(7),
        {"approved": False},
        {"declines": 1},
    )
    assert declined["body"] == {"amount": {"cents": 500, "currency": "EUR"}}


def test_an_illegal_event_is_refused_with_state_event_and_what_is_allowed(order):
    instance = order.start(Shop())
    with pytest.raises(IllegalEvent) as caught:
        instance.send(order.Ship())
    assert (
        str(caught.value)
        == 'order: event "ship" is not allowed in state "placed"; allowed: pay, cancel'
    )
    assert (instance.send(order.Cancel()).target, instance.send(order.Cancel())) == (
        "cancelled",
        None,
    )
    with pytest.raises(IllegalEvent, match="the state is final"):
        instance.send(order.Ship())


def test_an_invalid_event_changes_nothing(order, pay):
    shop = Shop()
    instance = order.start(shop)
    for event, path in (
        (evolve(pay, amount=order.models.Money(cents=0, currency="EUR")), "/amount/cents"),
        (evolve(pay, amount=order.models.Money(cents=1, currency={"EUR"})), "/amount/currency"),
        (evolve(pay, approved=1), "/approved"),
        ("pay", ""),
    ):
        with pytest.raises(InvalidEvent) as caught:
            instance.send(event)
        assert [each.path for each in caught.value.problems] == [path]
    assert (instance.state, instance.pending, shop.calls) == ("placed", None, [])


def test_an_event_is_built_from_json_and_nothing_is_coerced_or_dropped(order, pay):
    fields = {"amount": {"cents": 500, "currency": "EUR"}, "approved": True}
    assert order.MACHINE.event("pay", fields) == pay
    for name, given, said in (
        ("payy", fields, 'Did you mean "pay"?'),
        ("pay", fields | {"approved": "true"}, "one of false, true"),
        ("pay", {"approved": True}, '"amount" is missing'),
        ("ship", {"express": True}, 'no field for "express"'),
        ("ship", [], "expected an object"),
    ):
        with pytest.raises(InvalidEvent) as caught:
            order.MACHINE.event(name, given)
        assert said in str(caught.value)


@pytest.mark.clauses("JRN-14", "JRN-15")
def test_when_an_effect_raises_the_transition_waits_and_resuming_repeats_nothing(
    order, pay, tmp_path
):
    shop, path = Shop("send_receipt"), tmp_path / "order.jsonl"
    instance = order.start(shop, journal=path)
    with pytest.raises(EffectFailed, match="ConnectionError: no route") as caught:
        instance.send(pay)
    assert (caught.value.effect, caught.value.done) == ("send_receipt", ("record_payment",))
    assert isinstance(caught.value.__cause__, ConnectionError)
    with pytest.raises(UsageError, match="is pending"):
        instance.send(pay)

    instance = order.restore(json.loads(json.dumps(instance.save())), shop, journal=path)
    assert (instance.state, instance.pending.id) == ("placed", "accept_payment")
    instance.resume()
    assert (instance.state, shop.calls) == ("paid", ["record_payment", "send_receipt"])
    assert story(path)[2:] == [
        "action record_payment",
        "raised send_receipt",
        "resumed accept_payment",
        "action send_receipt",
    ]
    raised, resumed = records_in(path)[3:5]
    assert ("no route" in str(raised["body"]["error"]), resumed["done"]) == (
        True,
        ["record_payment"],
    )


@pytest.mark.clauses("JRN-15")
def test_a_pending_transition_can_be_abandoned(order, pay, tmp_path):
    instance = order.start(Shop("send_receipt"), journal=tmp_path / "order.jsonl")
    with pytest.raises(EffectFailed):
        instance.send(pay)
    instance.abandon()
    assert story(tmp_path / "order.jsonl")[-1] == "abandoned accept_payment"
    assert records_in(tmp_path / "order.jsonl")[-1]["done"] == ["record_payment"]
    assert instance.send(order.Cancel()).id == "cancel_unpaid"
    with pytest.raises(UsageError, match="no transition is pending"):
        instance.resume()


@pytest.mark.parametrize("failing", range(1, 7))
def test_whichever_record_cannot_be_written_no_effect_goes_on_unrecorded_or_twice(
    order, pay, tmp_path, failing
):
    lines, shop, faults = [], Shop(), [OSError("no room")]

    def journal(line):
        if len(lines) == failing and faults:
            raise faults.pop()
        lines.append(line)

    instance = order.start(shop, journal=journal)
    for event in pay, order.Ship():
        try:
            instance.send(event)
        except StoreError:
            assert len(shop.calls) <= sum('"kind":"action"' in line for line in lines) + 1
            instance.resume()
    assert (faults, shop.calls) == ([], ["record_payment", "send_receipt", "book_courier"])
    assert (first_break(list(map(json.loads, lines))), len(lines), instance.state) == (
        None,
        7,
        "shipped",
    )


class SlowShop(Shop):
    async def send_receipt(self, event):
        await self.gate.wait()
        self.calls.append("send_receipt")


def test_async_effects_are_awaited_in_order_and_a_cancel_leaves_the_transition_pending(order, pay):
    async def main():
        shop = SlowShop()
        shop.gate = asyncio.Event()
        instance = order.start(shop)
        with pytest.raises(UsageError, match="is async"):
            instance.send(pay)
        assert shop.calls == []
        sending = asyncio.create_task(instance.send_async(pay))
        await asyncio.sleep(0)
        with pytest.raises(UsageError, match="one at a time"):
            await instance.send_async(order.Cancel())
        sending.cancel()
        with pytest.raises(asyncio.CancelledError):
            await sending
        shop.gate.set()
        await instance.resume_async()
        await instance.send_async(order.Ship())
        return shop.calls

    assert asyncio.run(main()) == ["record_payment", "send_receipt", "book_courier"]


def test_an_async_effect_behind_a_plain_wrapper_is_not_taken_for_done(order, pay):
    shop = Shop()
    shop.record_payment = lambda event: asyncio.sleep(0)
    with pytest.raises(EffectFailed, match="resume_async"):
        order.start(shop).send(pay)


def test_missing_effects_are_named_at_the_start(order):
    with pytest.raises(
        UsageError, match="lack: record_payment, send_receipt, book_courier, refund"
    ):
        order.start(object())


@pytest.mark.parametrize(
    "damage",
    [
        {"state": "lost"},
        {"counters": {"declines": 4}},
        {"counters": {"other": 0}},
        {"machine": "x"},
        {"format": 2},
        {"pending": {}},
    ],
)
def test_a_damaged_save_is_refused(order, damage):
    with pytest.raises(InvalidDocument, match=f"/{next(iter(damage))}"):
        order.restore(order.start(Shop()).save() | damage, Shop())


def test_a_stale_save_or_a_second_writer_cannot_repeat_what_the_journal_shows(order, pay, tmp_path):
    shop, path = Shop(), tmp_path / "order.jsonl"
    first = order.start(shop, journal=path)
    saved = first.save()
    second = order.restore(saved, shop, journal=path)
    first.send(pay)
    with pytest.raises(StoreError, match="another instance"):
        second.send(pay)
    with pytest.raises(UsageError, match="gone on since"):
        order.restore(saved, shop, journal=path)
    with pytest.raises(UsageError, match="with its journal"):
        order.restore(first.save(), shop)
    with pytest.raises(StoreError, match="is not empty"):
        order.start(shop, journal=path)
    assert (shop.calls, len(records_in(path))) == (["record_payment", "send_receipt"], 4)


@pytest.mark.clauses("JRN-16")
def test_a_save_crosses_a_change_of_contract_only_when_allowed(order, pay, template, tmp_path):
    path = tmp_path / "order.jsonl"
    instance = order.start(Shop(), journal=path)
    instance.send(evolve(pay, approved=False))
    template.edit("counters:\n", "counters:\n  spare: {max: 9, initial: 4}\n")
    newer = module_of(import_generated(template.load(), tmp_path), "order")
    with pytest.raises(UsageError, match="has changed"):
        newer.restore(instance.save(), Shop(), journal=path)
    restored = newer.restore(instance.save(), Shop(), journal=path, allow_changed_contract=True)
    assert restored.counters == newer.Counters(spare=4, declines=1)
    assert story(path)[-1] == "adopted"
    assert records_in(path)[-1]["contract_digest"] == template.load().digest


def test_two_copies_of_one_pending_save_cannot_both_resume(order, pay, tmp_path):
    shop, path = Shop("send_receipt"), tmp_path / "order.jsonl"
    instance = order.start(shop, journal=path)
    with pytest.raises(EffectFailed):
        instance.send(pay)
    first, second = (order.restore(instance.save(), shop, journal=path) for _ in range(2))
    first.resume()
    with pytest.raises(StoreError, match="another instance"):
        second.resume()
    assert shop.calls == ["record_payment", "send_receipt"]


def test_a_restored_counter_never_leaves_its_bounds(order, pay):
    saved = order.start(Shop()).save() | {"counters": {"declines": 3}}
    with pytest.raises(UsageError, match="declines to 4"):
        order.restore(saved, Shop()).send(evolve(pay, approved=False))


@pytest.mark.clauses("JRN-13")
def test_an_event_that_is_refused_or_ignored_leaves_no_record(order, tmp_path):
    path = tmp_path / "order.jsonl"
    instance = order.start(Shop(), journal=path)
    with pytest.raises(IllegalEvent):
        instance.send(order.Ship())
    instance.send(order.Cancel())
    assert instance.send(order.Cancel()) is None
    assert story(path) == ["opened", "transition cancel_unpaid", "seal"]
    assert (records_in(path)[0]["machine"], "body" in records_in(path)[0]) == ("order", False)
