"""Customers, people and mishaps for the guide's service, with its ledger as the witness.

python -m tests.service.trading ORDERS KILLS [STORE] does it at any size.
"""

import asyncio
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import httpx2

from planpact import PlanExecutor
from tests.service.deploying import Deployment
from tests.workers.helping import findings, until

CUSTOMERS = 12
"""Each has one order open at a time."""
DOUBTS = "in doubt, and had happened", "in doubt, and had not"
SPARE_KILLS = 12
"""So many more may be needed to leave a shipment in each kind of doubt."""


class Trade:
    def __init__(self, service, http):
        self.service, self.http, self.chance = service, http, random.Random(0)
        self.counts, self.runs, self.parcels, self.bought = Counter(), {}, {}, {}
        self._is_calm = False

    async def ask(self, method, path, body=None):
        """Again and again, until a process lives to answer."""
        while True:
            try:
                return (await self.http.request(method, path, json=body)).raise_for_status().json()
            except (httpx2.NetworkError, httpx2.RemoteProtocolError):
                self.counts["requests cut short"] += 1

    async def twice(self, *request):
        first, second = await asyncio.gather(self.ask(*request), self.ask(*request))
        assert first == second, request
        return first

    async def place(self, customer, order):
        self.bought.setdefault(customer, []).append(order)
        placing = "PUT", f"/orders/{order}", {"customer": customer, "cents": 900}
        self.runs[order] = None
        self.runs[order] = (await self.twice(*placing))["run"]
        return placing

    async def finish(self, order, placing):
        await asyncio.sleep(self.chance.uniform(0, 0.5))
        paying = "POST", f"/orders/{order}/payment", {"event": f"charge-{order}"}
        receipt = await self.twice(*paying)
        while "outputs" not in (shown := await self.ask("GET", f"/orders/{order}")):
            pass
        assert shown["status"] == "success", order
        self.parcels[order] = shown["outputs"]["parcel"]
        assert await self.ask(*placing) == {"run": self.runs[order]}
        assert await self.ask(*paying) == receipt

    async def buy(self, customer, orders):
        while len(self.runs) < orders or not self._is_calm:
            order = f"A{len(self.runs)}"
            await self.finish(order, await self.place(customer, order))

    async def approve(self):
        while True:
            paths = [f"/orders/{it}/approval" for it in await self.waiting("approval")]
            await asyncio.gather(*(self.ask("POST", it, {"by": "finance"}) for it in paths * 2))
            await asyncio.sleep(0.2)

    async def waiting(self, reason):
        return [it["payload"]["order"] for it in await self.ask("GET", f"/waits/{reason}")]

    async def settle_doubts(self):
        """As the guide says. So a finding that gets no reply is not sent again."""
        while True:
            for order in await self.waiting("in_doubt"):
                shipped = {it[0]: it[2] for it in self.service.ledger() if it[1] == "shipped"}
                finding = {"by": "ada", "parcel": shipped.get(order)}
                with suppress(httpx2.NetworkError, httpx2.RemoteProtocolError):
                    reply = await self.http.post(f"/orders/{order}/finding", json=finding)
                    reply.raise_for_status()
                    self.counts[DOUBTS[order not in shipped]] += 1
            await asyncio.sleep(0.2)

    async def replace(self, how, among):
        """One of those processes, in a shipment: just before its effect, or just after."""
        service = self.service
        is_before = self.counts[DOUBTS[True]] < self.counts[DOUBTS[False]]
        count = service.asked if is_before else service.shipped
        seen = {pid: count(pid) for pid in among}
        busy = await until(lambda: [pid for pid in seen if count(pid) > seen[pid]])
        await service.stop(self.chance.choice(busy), how)
        self.counts[how.name] += 1
        await service.start()

    def has_both_doubts(self):
        return all(self.counts[each] for each in DOUBTS)

    async def make_trouble(self, kills):
        service, early = self.service, await self.place("early", "early")
        while self.counts["SIGKILL"] < kills // 2:
            await self.replace(signal.SIGKILL, service.processes)
        service.change_the_action()
        old = set(service.processes)
        while old := old & service.processes.keys():
            await self.replace(signal.SIGTERM, old)
        while self.counts["SIGKILL"] < kills + SPARE_KILLS * (not self.has_both_doubts()):
            await self.replace(signal.SIGKILL, service.processes)
        self._is_calm = True
        await self.finish("early", early)

    async def run(self, orders, kills):
        async with asyncio.TaskGroup() as tasks:
            people = [tasks.create_task(it) for it in (self.approve(), self.settle_doubts())]
            work = [
                self.make_trouble(kills),
                *(self.buy(f"c{n}", orders) for n in range(CUSTOMERS)),
            ]
            await asyncio.wait([tasks.create_task(each) for each in work])
            for each in people:
                each.cancel()

    async def listed(self, customer):
        found, path = [], f"/customers/{customer}/orders"
        while page := await self.ask("GET", path + (f"?before={found[-1]}" if found else "")):
            assert {it["status"] for it in page} == {"success"}
            found += (it["order"] for it in page)
        return found

    async def check(self):
        effects = Counter(it[:3] for it in self.service.ledger())
        wanted = Counter(
            (order, deed, self.parcels[order])
            for order in self.runs
            for deed in ("shipped", "mailed")
        )
        assert effects == wanted, f"repeated: {effects - wanted}; missing: {wanted - effects}"
        assert self.has_both_doubts(), f"too few kills met a shipment: {self.counts}"
        self.counts.update(f"by {it.partition('-')[0]}" for it in self.parcels.values())
        assert self.counts["by post"], "the old action shipped nothing"
        assert self.parcels["early"] == "courier-early", "it began before the deploy"
        for customer, orders in self.bought.items():
            assert await self.listed(customer) == orders[::-1]
        assert self.service.complaints() == []
        async with PlanExecutor(store=self.service.store) as auditor:
            assert {it.key: it.execution_id for it in await auditor.executions()} == self.runs
            assert await findings(auditor, *self.runs) == []


def client_of(service):
    """Each request has a new connection, so that any process may get it."""
    limits = httpx2.Limits(max_keepalive_connections=0)
    return httpx2.AsyncClient(base_url=service.url, timeout=60, limits=limits, trust_env=False)


async def trade(folder, store, orders, kills):
    with closing(Deployment(folder, store)) as service:
        await asyncio.gather(service.start(), service.start())
        async with client_of(service) as http:
            day = Trade(service, http)
            await day.run(orders, kills)
            await day.check()
    return {"orders": len(day.runs), **day.counts}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        began, location = time.monotonic(), (*sys.argv[3:], f"{place}/runs.db")[0]
        counts = asyncio.run(trade(Path(place), location, *map(int, sys.argv[1:3])))
        print(f"each effect happened once, in {time.monotonic() - began:.0f} s: {counts}")
