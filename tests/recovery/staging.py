"""A scripted world in virtual time, in which an owner can die at a chosen record."""

import asyncio
import functools
import inspect
import json

from attrs import evolve

from planpact import Actions, ExecutionContext, ExecutionOwned, StepError
from planpact.audit import audit_journals
from tests.building import ENVIRONMENT, node, uid
from tests.simulation import invariants
from tests.simulation.world import Owner, in_virtual_time, shared_store

ID = uid(1)


def pay(name, **fields):
    payload = {
        key: fields.pop(key)
        for key in ("ms", "fails", "cost", "undo_fails", "undo_ms")
        if key in fields
    }
    return node(
        name, fields.pop("action", "pay"), {"name": fields.pop("to", name), **payload}, **fields
    )


def withheld(records):
    return [{k: v for k, v in it.items() if k not in ("salt", "body")} for it in records]


def staged(test):
    """Runs an async test that takes a Stage first. Every journal that it seals is checked."""

    @functools.wraps(test)
    def run(**arguments):
        async def main():
            stage = Stage()
            await test(stage, **arguments)
            await stage.check()

        in_virtual_time(main())

    parameters = list(inspect.signature(test).parameters.values())[1:]
    run.__signature__ = inspect.Signature(parameters)
    del run.__wrapped__
    return run


class Stage:
    def __init__(self):
        self.store = shared_store()
        self.effects, self.keys = [], []
        self.mended = False
        self.actions = Actions()
        self.actions.register("pay", undo=self._undo, estimate=2)(self._act)
        self.actions.register("send", undo=self._undo, idempotent=True)(self._act)
        self.actions.register("note")(self._act)
        self.desk = self.owner().executor

    async def _act(self, payload, step):
        if payload.get("fails") and not self.mended:
            await asyncio.sleep(payload.get("ms", 0) / 1000)
            raise StepError("BROKEN", "it broke")
        await step.save_undo(f"before {payload['name']}")
        self.effects.append(payload["name"])
        self.keys.append(step.idempotency_key)
        if "cost" in payload:
            step.report_cost(payload["cost"])
        await asyncio.sleep(0 if self.mended else payload.get("ms", 1) / 1000)
        return payload["name"]

    async def _undo(self, payload, output, step):
        assert (output, step.undo_data) == (payload["name"], f"before {output}")
        self.effects.append(f"undo {output}")
        await asyncio.sleep(payload.get("undo_ms", 1) / 1000)
        if payload.get("undo_fails"):
            raise StepError("STUCK", "it stays", severity="fatal")

    def owner(self, dies_before=None, **options):
        """It dies just before it would commit a record that has all of these fields."""

        def fault(stretch):
            records = map(json.loads, stretch.text.splitlines())
            found = (dies_before.items() <= each.items() for each in records)
            return "before" if dies_before and any(found) else None

        return Owner(self.store, options.pop("actions", self.actions), fault, **options)

    async def start(self, document, owner=None, name=ID, inputs=None, **changes):
        made = ExecutionContext.new(document, environment=ENVIRONMENT, inputs=inputs)
        executor = (owner or self.owner()).executor
        return await executor.start(document, evolve(made, execution_id=name, **changes))

    async def finish(self, document, **options):
        return await (await self.start(document, **options)).result()

    async def crash(self, document, at_ms=None, **dies_before):
        owner = self.owner(dies_before)
        try:
            handle = await self.start(document, owner)
            if at_ms is not None:
                asyncio.get_running_loop().call_later(at_ms / 1000, owner.crash)
            await handle.result()
        except ExecutionOwned:
            return
        raise AssertionError("it never crashed")

    async def resume(self, name=ID, **options):
        return await self.owner(**options).executor.resume(name, environment=ENVIRONMENT)

    async def redrive(self, name=ID, **options):
        return await self.owner().executor.redrive(name, environment=ENVIRONMENT, **options)

    async def waits(self, handle):
        status = await handle.idle()
        assert status.status == "waiting"
        return [(each.step, each.reason) for each in status.waiting]

    async def taken(self, step=None, name=ID):
        records = await self.desk.journal(name)
        return [
            it["transition"]
            for it in records
            if it["kind"] == "transition" and it.get("step") == step
        ]

    async def check(self):
        journals = [await self.desk.journal(name) for name in list(self.store._kept)]
        sealed = [each for each in journals if each[-1]["kind"] == "seal"]
        for batch in sealed, map(withheld, sealed):
            findings = [str(it) for report in audit_journals(batch) for it in report.findings]
            assert not findings, findings
        for records in sealed:
            if records[0]["body"]["plan"]["version"] == 2:
                invariants.check_journal(records)
