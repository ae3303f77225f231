"""Runs that the workers of another release began. Those workers are real processes."""

import asyncio
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import PollWorkflowTaskQueueRequest
from temporalio.client import Client

import planpact
from planpact.temporal import TemporalExecutor
from planpact.temporal.connecting import pollers
from planpact.temporal.upgrading import refuse_beside_other_release, signature
from tests.building import codes, eventually, flow, node
from tests.stores.test_every_store import in_loop
from tests.temporal.test_running import findings
from tests.temporal.test_strains import until

pytestmark = [pytest.mark.services, pytest.mark.timeout(400)]
ACTIONS = """
import time
from pathlib import Path
from planpact import Actions, StepError

actions = Actions()

def act(name):
    with open("ledger", "a") as ledger:
        print(name, file=ledger)
    while "slow" in name and not Path("go").exists():
        time.sleep(0.02)
    return name

def undo(payload, output, step):
    act(payload["undo"])

actions.register("pay", undo=undo)(lambda payload: act(payload["name"]))
actions.register("send", idempotent=True)(lambda payload: act(payload["name"]))

@actions.register("fail")
def fail(payload):
    raise StepError("BROKEN", "it broke")
"""
DYING = """
import os, runpy
from planpact.temporal.upgrading import Takeover

Takeover._replace = lambda *given: os._exit(9)
runpy.run_module("planpact", run_name="__main__")
"""
SUBMIT = """
import asyncio, inspect, json, sys
from attrs import evolve
from planpact import ExecutionContext
from planpact.temporal import TemporalExecutor

async def main(address, store, queue, plans):
    async with TemporalExecutor(address, store=store, task_queue=queue) as client:
        for name, plan in json.loads(plans).items():
            given = plan, evolve(ExecutionContext.new(plan), execution_id=name)
            if "order" in inspect.signature(client._submit).parameters:  # After 0.1.0.
                from planpact.plans.copies import Application
                from planpact.temporal.orders import order_of

                given = [order_of(Application.of(*given))]
            await client._submit(*given)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture(params=["0.1.0", "a twin of this release"])
def old_source(request, tmp_path):
    source = tmp_path / "old" / "src"
    if request.param == "0.1.0":
        command = ["git", "-C", Path(__file__).parents[2], "archive", "070b291", "src"]
        if (archive := subprocess.run(command, capture_output=True)).returncode:
            pytest.skip("this checkout's history lacks that release")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(source.parent, filter="data")
    else:
        shutil.copytree(Path(planpact.__file__).parent, source / "planpact")
        (source / "planpact" / "changed.py").write_text("# It differs by this file.\n")
    return source


class Site:
    """A task queue and a store, with workers and clients of either release."""

    def __init__(self, folder, address, old_source):
        self.folder, self.address, self.store = folder, address, str(folder / "s.db")
        self.queue, self.started = str(uuid.uuid4()), []
        self._new = os.environ | {
            "PLANPACT_TASK_QUEUE": self.queue,
            "PLANPACT_LIMITS_LEASE_MS": "5000",
        }
        self._old = self._new | {"PYTHONPATH": str(old_source)}
        (folder / "shop.py").write_text(ACTIONS)
        (folder / "ledger").touch()

    def worker(self, *, old=False, program=("-m", "planpact")):
        words = *program, "worker", "--actions", "shop.py", "--store", self.store
        words += "--temporal", self.address
        with (log := self.folder / f"worker{len(self.started)}.log").open("w") as out:
            env = self._old if old else self._new
            process = subprocess.Popen(
                [sys.executable, *words], cwd=self.folder, env=env, stdout=out, stderr=out
            )
        self.started.append(process)
        process.said = log.read_text
        return process

    def as_old(self, *words):
        subprocess.run([sys.executable, *words], cwd=self.folder, env=self._old, check=True)

    def submit_as_old(self, plans):
        self.as_old("-c", SUBMIT, self.address, self.store, self.queue, json.dumps(plans))

    def client(self):
        return TemporalExecutor(self.address, store=self.store, task_queue=self.queue)

    def ledger(self):
        return sorted((self.folder / "ledger").read_text().split())


@pytest.fixture
def site(temporal, tmp_path, old_source):
    yield (made := Site(tmp_path, temporal.address, old_source))
    for each in made.started:
        each.kill()
        print(f"A worker ended with {each.wait()}, and said:", each.said())


def pay(name, action="pay", undo="", **more):
    return node(name, action, {"name": name, "undo": undo}, timeout_ms=600_000, **more)


def chain(*steps, **more):
    linked = (it | {"after": [steps[n - 1]["id"]][:n]} for n, it in enumerate(steps))
    return flow(*linked, timeout_ms=3_600_000, **more)


async def reaches(client, name, status):
    while (await client.status(name)).status != status:
        await asyncio.sleep(0.05)


@in_loop
async def test_runs_in_every_state_go_on_and_repeat_no_effect(site, location):
    site.store = str(location)
    plans = {
        "approval": chain(pay("a1"), pay("a2", approval=True)),
        "in doubt": chain(pay("b1_slow"), pay("b2")),
        "killed": chain(pay("c1"), pay("c2_slow"), pay("c3")),
        "idempotent": chain(pay("d1_slow", "send"), pay("d2")),
        "rollback": chain(
            pay("e1", undo="e1_undone"),
            pay("e2", undo="e2_slow_undone"),
            node("e3", "fail"),
            rollback=True,
        ),
        "cancelled": chain(pay("f1", approval=True)),
        "unbegun": chain(pay("g1")),
    }
    ids = {name: str(uuid.uuid4()) for name in plans}
    first = site.worker(old=True)
    site.submit_as_old({ids["in doubt"]: plans.pop("in doubt")})
    eventually(site.ledger)
    first.kill()
    second, last = site.worker(old=True), plans.pop("unbegun")
    site.submit_as_old({ids[name]: plan for name, plan in plans.items()})
    eventually(lambda: {"a1", "c2_slow", "d1_slow", "e2_slow_undone"} <= set(site.ledger()))
    async with site.client() as reader:
        for name in "approval", "in doubt", "cancelled":
            await reaches(reader, ids[name], "waiting")
    second.kill()
    second.wait()
    site.submit_as_old({ids["unbegun"]: last})
    server = await Client.connect(site.address)
    cancelled = ids.pop("cancelled")
    await server.get_workflow_handle(f"planpact-{cancelled}").cancel()
    (site.folder / "go").touch()

    async with site.client() as client:
        begun = {name: await client.resume(it) for name, it in ids.items() if name != "unbegun"}
        results = {name: asyncio.ensure_future(it.result()) for name, it in begun.items()}
        workers = [site.worker() for _ in range(2)]
        await until(lambda: all("serving" in each.said() for each in workers))
        await client.approve(ids["approval"], "a2", by="ada")
        await client.resolve(ids["in doubt"], "b1_slow", by="ada", output="seen")
        for name in "killed", "rollback":
            await reaches(client, ids[name], "waiting")
            (wait,) = (await client.status(ids[name])).waiting
            assert wait.reason == "in_doubt"
            await client.resolve(ids[name], wait.step, by="ada", output=None)
        ended = {name: await it for name, it in results.items()}
        await reaches(client, cancelled, "failure")
        halted = await (await client.resume(cancelled)).result()
        await until(lambda: "g1" in site.ledger())
        await reaches(client, ids["unbegun"], "success")
    assert [name for name, it in ended.items() if it.status != "success"] == ["rollback"]
    assert (len(ended["rollback"].undone), codes(halted.error)) == (2, ["EXECUTION_HALTED"])
    assert " ".join(site.ledger()) == (
        "a1 a2 b1_slow b2 c1 c2_slow c3 d1_slow d1_slow d2 e1 e1_undone e2 e2_slow_undone g1"
    )
    assert findings(site.store) == []


@in_loop
async def test_a_worker_refuses_to_start_beside_an_old_one_and_may_die_as_it_takes_over(site):
    name, old = str(uuid.uuid4()), site.worker(old=True)
    site.submit_as_old({name: chain(pay("a"), pay("b", approval=True), pay("c", approval=True))})
    eventually(site.ledger)
    refused = site.worker()
    assert refused.wait() == 2
    assert f"the worker {old.pid}@" in refused.said()
    assert "with another release of planpact; stop all such workers" in refused.said()
    site.as_old("-m", "planpact", "approve", name, "b", "--by", "ada", "--store", site.store)
    async with site.client() as client:
        await until(lambda: "b" in site.ledger())
        await reaches(client, name, "waiting")
        old.kill()
        dying = site.worker(program=("-c", DYING))
        eventually(lambda: "serving" in dying.said())
        await client.approve(name, "c", by="ada")
        assert dying.wait() == 9
        site.worker()
        result = await (await client.resume(name)).result()
    assert (result.status, site.ledger(), findings(site.store)) == ("success", list("abc"), [])


@in_loop
async def test_a_probe_that_times_out_in_the_hands_of_this_release_refuses_no_worker(temporal):
    server, queue = await Client.connect(temporal.address), str(uuid.uuid4())

    async def listed_poll(identity):
        request = PollWorkflowTaskQueueRequest(
            namespace="default", task_queue=TaskQueue(name=queue), identity=identity
        )
        poll = asyncio.ensure_future(server.workflow_service.poll_workflow_task_queue(request))
        while identity not in await pollers(server, queue):
            await asyncio.sleep(0.05)
        return poll

    dead = await listed_poll("a worker of another release")
    await server.start_workflow("anything", id=queue, task_queue=queue)
    await dead
    slow = await listed_poll(f"a slow worker{signature()}")
    await refuse_beside_other_release(server, queue)
    assert (await slow).workflow_type.name == "planpact.probe"


@in_loop
async def test_a_run_that_an_old_worker_took_up_but_never_stored_begins_afresh(site):
    def sql(statement):
        with closing(sqlite3.connect(site.store, timeout=30)) as connection:
            connection.execute(statement)

    name, old = str(uuid.uuid4()), site.worker(old=True)
    eventually(lambda: "serving" in old.said())
    sql("CREATE TRIGGER no BEFORE INSERT ON commits BEGIN SELECT raise(ABORT, 'not yet'); END")
    site.submit_as_old({name: chain(pay("a"))})
    eventually(lambda: "not yet" in old.said())
    old.kill()
    old.wait()
    sql("DROP TRIGGER no")
    site.worker()
    await until(site.ledger)
    async with site.client() as client:
        result = await (await client.resume(name)).result()
    assert (result.status, site.ledger(), findings(site.store)) == ("success", ["a"], [])
