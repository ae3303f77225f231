"""Real runs that wait, loop, race, catch errors, clean up and have durable handlers."""

import asyncio
from contextlib import suppress

from planpact import StepError
from tests.audit.forging import SUCCESSOR
from tests.building import flow, node
from tests.recovery.staging import ID, pay

AGENT = node("agent", "agent")
NUMBER = {"type": "integer"}


def sleep(name, ms, **fields):
    return {"id": name, "sleep": {"ms": ms}, **fields}


def receive(name, **fields):
    return {"id": name, "receive": {"signal": "go", **fields}}


def race(name, *rivals, **fields):
    return {"id": name, "first_of": list(rivals), **fields}


def finishing(*final):
    return {"finally": list(final)}


def call(step, name, action="pay", **payload):
    return step.call(action, {"name": name, **payload})


async def _redriven(stage, **options):
    stage.mended = True
    return await stage.redrive(successor_id=SUCCESSOR, **options)


async def _sleeps(stage):
    until = "${{ format_time(run.started_at + 9000) }}"
    steps = [
        pay("a", ms=10),
        sleep("nap", "${{ inputs.ms }}"),
        {"id": "late", "sleep": {"until": until}, "after": ["nap"]},
        pay("b", to="${{ run.id }} at ${{ now }}", after=["late"]),
    ]
    await stage.finish(flow(*steps, timeout_ms=100), inputs={"ms": 5000})


async def _signals(stage):
    child = flow(receive("inner"))
    steps = [
        receive("first", schema=NUMBER, timeout_ms=1000),
        receive("second") | {"after": ["first"]},
        node("child", "execute_plan", {"plan": child}, after=["second"]),
        receive("never", timeout_ms=500) | {"after": ["child"], "on_failure": "skip"},
    ]
    handle = await stage.start(flow(*steps))
    await handle.idle()
    for data in 1, 2, 3:
        await stage.desk.signal(ID, "go", data)
    await handle.result()


async def _loop(stage):
    repeat = {"until": "output == 'xxx'", "max": 5, "wait_ms": "${{ 100 * round }}"}
    steps = [
        pay("grow", to="${{ default(previous, '') }}x", repeat=repeat),
        pay("each", to="${{ item }}${{ round }}", for_each=["p", "q", "r"], after=["grow"])
        | {"repeat": {"max": 2, "collect": True}, "max_parallel": 2},
    ]
    await stage.finish(flow(*steps))


async def _exhausted(stage):
    repeat = {"until": False, "max": 2}
    steps = [
        pay("poll", action="send", repeat=repeat, on_failure="skip"),
        pay("push", repeat=repeat, on_failure="skip"),
        pay("bad", fails=True, repeat={"max": 2}, on_failure="skip"),
    ]
    await stage.finish(flow(*steps))
    await (await _redriven(stage)).result()


async def _caught(stage):
    each = node("each", "pay", {"name": "i", "fails": "${{ item == 1 }}", "ms": "${{ 5 * item }}"})
    steps = [
        pay("get", fails=True),
        pay("mend", catches={"step": "get", "codes": ["BROKEN"]}),
        pay("other", catches={"step": "get", "codes": ["ELSE"]}),
        pay("next", depends_on=["get"]),
        each | {"for_each": [1, 2, 3], "max_parallel": 2},
        pay("sweep", catches={"step": "each"}),
    ]
    await stage.finish(flow(*steps))


async def _still_caught(stage):
    steps = (
        pay("a", fails=True),
        pay("b", catches={"step": "a"}),
        pay("end", fails=True, after=["b"]),
    )
    await stage.finish(flow(*steps))
    await (await _redriven(stage)).result()


async def _race(stage):
    steps = [
        race("race", "bad", "quick", "slow", "stoppable", "nap"),
        pay("bad", fails=True),
        pay("quick", ms=10),
        pay("slow", ms=50, fails=True, retry={"max_attempts": 2}),
        pay("stoppable", action="send", ms=50),
        sleep("nap", 1000),
        race("lost", "one", "two", on_failure="skip", after=["slow"]),
        pay("one", fails=True, ms=9),
        pay("two", fails=True),
    ]
    await stage.finish(flow(*steps))
    await (await _redriven(stage)).result()


async def _cleanup(stage):
    final = [
        pay("tell", to="${{ run.status }} ${{ run.error.cause.error_code }}"),
        pay("needy", to="${{ steps.b.output }}"),
        pay("guarded", to="${{ default(steps.b.output, 'none') }}", fails=True),
    ]
    steps = pay("a", cost=2), pay("b", fails=True, after=["a"])
    await stage.finish(flow(*steps, rollback=True, budget=4, **finishing(*final)))


async def _spoilt(stage):
    final = pay("tell", fails=True), pay("long", action="send", ms=9000), pay("longer", ms=9000)
    final[2]["after"] = ["long"]
    await stage.finish(flow(pay("a"), timeout_ms=100, **finishing(*final)))


async def _tidy(stage):
    await stage.finish(flow(pay("a"), **finishing(pay("tell", fails=True), pay("z", ms=5))))
    await (await _redriven(stage)).result()


async def _edited(stage):
    steps = pay("a", to="x", approval={"editable": True}), pay("b", fails=True, after=["a"])
    handle = await stage.start(flow(*steps), user_id="asker")
    await handle.idle()
    await stage.desk.approve(ID, "a", by="judge", payload={"name": "y"})
    await handle.result()
    await (await _redriven(stage)).result()


async def _given(stage):
    steps = [
        pay("ok"),
        pay("a", fails=True, approval={"editable": True}),
        pay("b", to="${{ steps.a.output }}"),
    ]
    handle = await stage.start(flow(*steps))
    await handle.idle()
    await stage.desk.approve(ID, "a", by="judge", payload={"name": "y", "fails": True})
    await handle.result()
    await (await _redriven(stage, outputs={"a": "by hand"}, user_id="ada", reason="done")).result()


async def _timed(stage):
    await stage.finish(
        flow(pay("a", to="at ${{ now }}"), pay("b", to="${{ run.id }}", fails=True, ms=9))
    )
    await (await _redriven(stage)).result()


async def _agent(stage):
    @stage.actions.register("agent", durable=True)
    async def agent(payload, step):
        first = await call(step, "a")
        with suppress(StepError):
            await step.call("pay", {"name": "b", "fails": True}, retry={"max_attempts": 2})
        await step.sleep(5000)
        await step.call("pay", {"name": "c"}, approval={"editable": True})
        return [first, *await asyncio.gather(call(step, "a"), call(step, "d", "send", ms=50))]

    handle = await stage.start(flow(AGENT, pay("z", fails=True, after=["agent"]), rollback=True))
    await asyncio.sleep(10)
    await stage.desk.approve(ID, "agent", by="judge", payload={"name": "e"})
    await handle.result()


async def _retried_agent(stage):
    @stage.actions.register("agent", durable=True)
    async def agent(payload, step):
        with suppress(StepError):
            await call(step, "handled", fails=True)
        await call(step, "a")
        if step.attempt == 1:
            raise StepError("BROKEN", "it broke")
        return await call(step, "b", "send", ms=500)

    await stage.crash(flow(AGENT | {"retry": {"max_attempts": 2, "backoff_ms": 10}}), at_ms=100)
    await (await stage.resume()).result()


async def _reused_agent(stage):
    @stage.actions.register("agent", durable=True)
    async def agent(payload, step):
        return [await call(step, "a"), await call(step, "b")]

    last = node("z", "stuck", after=["agent", "y"], when="steps.y.status == 'succeeded'")
    steps = AGENT, pay("y", fails=True, on_failure="skip"), last
    stage.actions.register("stuck")(_stuck)
    await stage.finish(flow(*steps, rollback=True))
    await (await _redriven(stage)).result()


async def _stuck(payload):
    raise StepError("BROKEN", "it broke")


STORIES = {
    each.__name__[1:]: each
    for each in (
        *(_sleeps, _signals, _loop, _exhausted, _caught, _race, _cleanup, _spoilt, _tidy),
        *(_edited, _given, _timed, _agent, _retried_agent, _reused_agent),
        _still_caught,
    )
}
