"""SIGKILL for workers that serve one store, with a ledger file as the only witness.

Each order has signals, sleeps, an approval, children and a durable handler. Every signal's data is
a word of its own, which the step that follows writes to the ledger. So a signal that is taken twice
shows there, and one that is lost keeps its order from ending. This process is the client and the
person: it enqueues, signals, approves, and settles doubts from the ledger.
"""

import asyncio
import itertools
import multiprocessing
import os
import random
import signal
import time
from collections import Counter

from planpact import Actions, ExecutionContext, PlanExecutor
from planpact.audit import audit_journals
from tests.building import flow, node
from tests.simulation import invariants

WORKERS, OPEN_ORDERS, MAX_PARALLEL = 3, 8, 2
SPARE_KILLS = 30
"""So many more may be needed to leave a step in doubt."""
STALL_S = 120
"""For so long, the ledger may have no new line."""
SIGNALS = "payment", "scan", "scan", "reply", "reply"
ACTIONS = Actions()


def note(ledger, pid, *words):
    with open(ledger, "a") as file:
        file.write(f"{pid} {' '.join(words)}\n")


def _slowly(step, *words):
    time.sleep(random.random() * 0.01)
    note(step.environment["ledger"], os.getpid(), *words)
    time.sleep(random.random() * 0.01)


@ACTIONS.register("effect")
def effect(payload, step):
    _slowly(step, "effect", payload["word"])


@ACTIONS.register("limited", max_parallel=MAX_PARALLEL)
def limited(payload, step):
    _slowly(step, "enters", payload["word"])
    effect(payload, step)
    _slowly(step, "leaves", payload["word"])


@ACTIONS.register("mail", idempotent=True)
def mail(payload, step):
    _slowly(step, "mail", payload["word"], step.idempotency_key)


@ACTIONS.register("talk", durable=True)
async def talk(payload, step):
    for _ in range(2):
        word = await step.receive("reply")
        await step.call("limited", {"word": word})
        await step.sleep(20)
        await step.call("mail", {"word": word})


PARCEL = flow(
    {"id": "scanned", "receive": {"signal": "scan"}},
    node("book", "limited", {"word": "${{ steps.scanned.output }}"}),
)
ORDER = flow(
    node("reserve", "limited", {"word": "${{ inputs.order }}"}),
    {"id": "paid", "receive": {"signal": "payment"}, "after": ["reserve"]},
    {"id": "pause", "sleep": {"ms": "${{ inputs.pause_ms }}"}, "after": ["paid"]},
    node("ship", "effect", {"word": "${{ steps.paid.output }}"}, approval=True, after=["pause"]),
    node("parcels", "execute_plan", {"plan": PARCEL}, for_each=[1, 2], after=["ship"]),
    node("talk", "talk", after=["ship"]),
)


def work(store, ledger):
    """Under constant killing, the default `max_crashes` would set innocent runs aside."""

    async def serve():
        limits = {"max_crashes": 10**6, "max_running": OPEN_ORDERS // 2}
        async with PlanExecutor(actions=ACTIONS, store=store, limits=limits) as executor:
            told = asyncio.Event()
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, told.set)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(executor.serve(environment={"ledger": str(ledger)}))
                await told.wait()
                assert await executor.drain(STALL_S * 500) == [], "a drain ran out of time"

    asyncio.run(serve())


class Campaign:
    def __init__(self, store, ledger, chance):
        self.store, self.ledger, self.chance = store, ledger, chance
        self.client = PlanExecutor(store=store)
        self.counts, self.workers, self.orders, self.receipts = Counter(), {}, [], []
        self.kills_at_ms = []
        self._numbers, self._is_killing = itertools.count(), True
        # A worker is forked from a process that has its imports, and no thread or connection.
        self._processes = multiprocessing.get_context("forkserver")
        self._processes.set_forkserver_preload(
            [__name__, "tests.servers", "planpact.executor", "planpact.stores.postgres"]
        )
        ledger.touch()

    def lines(self):
        return [it.split() for it in self.ledger.read_text().split("\n")[:-1]]

    def start_worker(self):
        worker = self._processes.Process(target=work, args=(self.store, self.ledger))
        worker.start()
        self.workers[worker.pid] = worker

    async def run(self, kills):
        async with self.client:
            try:
                for _ in range(WORKERS):
                    self.start_worker()
                async with asyncio.TaskGroup() as tasks:
                    attendants = tasks.create_task(self.decide()), tasks.create_task(self.watch())
                    customers = [tasks.create_task(self.place()) for _ in range(OPEN_ORDERS)]
                    while self.counts["kills"] < kills + SPARE_KILLS * (not self.has_doubts()):
                        await self.end_a_worker()
                    self._is_killing = False
                    await asyncio.wait(customers)
                    for each in attendants:
                        each.cancel()
            finally:
                for each in self.workers.values():
                    each.kill()
                    each.join()
            await self.check()
            assert self.has_doubts(), "no kill met an attempt, so nothing is shown"

    def has_doubts(self):
        return any("doubt" in name for name in self.counts)

    async def end_a_worker(self):
        """Mostly one that has just worked, or a slow machine would meet them all in start-up."""
        chance, seen = self.chance, len(self.lines())
        pid = chance.choice(list(self.workers))
        if chance.random() < 0.8:
            while not (busy := {int(it[0]) for it in self.lines()[seen:]} & self.workers.keys()):
                await asyncio.sleep(0.01)
            pid = min(busy)
        await asyncio.sleep(chance.uniform(0, chance.choice([0.02, 0.3])))
        worker, drains = self.workers[pid], chance.random() < 0.15
        if not drains:
            note(self.ledger, pid, "dies")
            self.kills_at_ms.append(time.time() * 1000)
        worker.terminate() if drains else worker.kill()
        while worker.exitcode is None:
            await asyncio.sleep(0.005)
        # SIGTERM ends a worker that has yet to begin.
        assert worker.exitcode in ((0, -signal.SIGTERM) if drains else (-signal.SIGKILL,))
        self.counts["drains" if drains else "kills"] += 1
        del self.workers[pid]
        self.start_worker()

    async def place(self):
        """One order after another. Each request is sent twice, and a signal may come early."""
        while self._is_killing:
            self.orders.append(order := f"order-{next(self._numbers)}")
            # A run is parked for the longer pause.
            inputs = {"order": order, "pause_ms": self.chance.choice([30, 30, 1200])}
            for _ in range(2):
                context = ExecutionContext.new(ORDER, inputs=inputs, key=order)
                await self.client.enqueue(ORDER, context)
            for number, name in enumerate(SIGNALS):
                await asyncio.sleep(self.chance.uniform(0, 1))
                word = f"{order}/{name}-{number}"
                sent = [await self.client.signal(order, name, word, key=word) for _ in range(2)]
                assert sent[0] == sent[1], f"{word} was stored twice"
                self.receipts.append(sent[0])
            result = await self.client.result(order)
            assert result.status == "success", (order, result.error)

    async def decide(self):
        while True:
            for wait in await self.client.waits():
                place = wait.execution_id, wait.step
                if wait.reason == "approval":
                    await self.client.approve(*place, by="campaign")
                elif wait.reason == "in_doubt":
                    happened = ["effect", wait.payload["word"]] in [it[1:] for it in self.lines()]
                    self.counts[f"in doubt, and had {'happened' if happened else 'not'}"] += 1
                    verdict = {"output": None} if happened else {"retry": True}
                    await self.client.resolve(*place, by="campaign", **verdict)
            await asyncio.sleep(0.1)

    async def watch(self):
        count, since_s = 0, time.monotonic()
        while time.monotonic() < since_s + STALL_S:
            await asyncio.sleep(1)
            if count != (count := sum(it[1] != "dies" for it in self.lines())):
                since_s = time.monotonic()
        runs = await self.client.executions()
        raise AssertionError(f"these do not end: {[it for it in runs if it.status != 'success']}")

    async def check(self):
        lines, counts = self.lines(), self.counts
        words = [f"{it}/{name}-{n}" for it in self.orders for n, name in enumerate(SIGNALS)]
        effects, wanted = (
            Counter(it[2] for it in lines if it[1] == "effect"),
            Counter(self.orders + words),
        )
        assert effects == wanted, f"repeated: {effects - wanted}; missing: {wanted - effects}"
        mails = [tuple(it[2:]) for it in lines if it[1] == "mail"]
        assert sorted(word for word, _ in set(mails)) == sorted(
            it for it in words if "reply" in it
        ), "a mail is missing, or was sent under two keys"
        assert {await self.client.signal_status(it) for it in self.receipts} == {"taken"}
        counts["most limited calls at once"] = most = most_at_once(lines)
        assert most <= MAX_PARALLEL, "the limit was passed"
        assert len(await self.client.executions()) == 3 * len(self.orders), "a run was made twice"
        for order in self.orders:
            journals = await self.client.journals(order)
            reports = list(audit_journals(journals))
            assert [it.status for it in reports] == ["valid"] * 3, (order, reports)
            for each in journals:
                invariants.check_journal(each)
                self.count_waits(each)
        assert (counts["sleeps"], counts["signals"]) == (3 * len(self.orders), len(words))
        counts["orders"] = len(self.orders)
        counts["mails sent again with the same key"] = len(mails) - len(set(mails))

    def count_waits(self, journal):
        for record in journal:
            if record.get("event") == "sleep_began":
                kind, span = "sleeps", (record["at"], record["body"]["until"])
            elif record.get("event") == "signal_taken":
                kind, span = "signals", (record["body"]["sent_at"], record["at"])
            else:
                continue
            self.counts[kind] += 1
            self.counts[f"{kind} pending at a kill"] += any(
                span[0] < it < span[1] for it in self.kills_at_ms
            )


def most_at_once(lines):
    """A worker's calls count until the moment before it is killed."""
    inside, dying, most = set(), set(), 0
    for pid, kind, *word in lines:
        if kind == "dies":
            dying.add(pid)
            inside = {each for each in inside if each[0] != pid}
        elif kind == "enters" and pid not in dying:
            inside.add((pid, *word))
        elif kind == "leaves":
            inside.discard((pid, *word))
        most = max(most, len(inside))
    return most


def kill_workers(store, folder, kills, chance):
    campaign = Campaign(store, folder / "ledger", chance)
    asyncio.run(campaign.run(kills))
    return campaign.counts
