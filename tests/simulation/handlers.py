"""The simulator's actions. Each finds its simulation, and its owner, in the environment."""

import asyncio
import contextlib
from functools import cache

from planpact import Actions, StepError
from tests.building import flow, node

_CHILD = flow(
    node("s0", "pay", {"name": "${{ inputs.at }}/s0"}),
    {"id": "s1", "sleep": {"ms": 20}},
    node("s2", "send", {"name": "${{ inputs.at }}/s2"}, after=["s1"]),
)
RIVAL = "rival"
"""The names of a rival run's calls start so. Their `when` is how many milliseconds they take."""
_ONE, _TWO, _SLOW = ("max_parallel", 1), ("max_parallel", 2), ("rate", "3/s")
LIMITS = [
    (("pay", _ONE), ("send", _TWO)),
    (("pay", _ONE), ("send", _ONE), ("note", _ONE), ("unnote", _ONE), ("relay", _ONE)),
    (("pay", _SLOW), ("send", _ONE), ("resend", _SLOW)),
    (("pay", _TWO, _SLOW), ("send", _SLOW), ("relayed", _ONE), ("resent", _SLOW)),
]
"""Each is a host's limits over all runs: an action, and then its options."""


async def _act(kind, payload, step):
    """What every handler does. An error always comes before the effect."""
    owner = step.environment["owner"]
    world = owner.simulation
    way = world.random.choice(
        ["well"] * 10 + ["error", "error", "hang", "late", "fatal", "deaf"][: world.unrest]
    )
    if payload["name"].startswith(RIVAL):
        way = "well"
        await asyncio.sleep(payload["when"] / 1000)
    if kind not in ("relay", "resend"):
        world.payloads[step.execution_id, step.step_id] = payload
    await asyncio.sleep(world.random.choice([0, 0.002, 0.01]))
    if way in ("error", "fatal"):
        raise StepError("BROKEN", "it broke", severity=way)
    if kind == "pay":
        await step.save_undo(payload["name"])
    if not owner.dead:
        world.effects.append((kind, payload["name"], step.idempotency_key))
        step.report_cost((kind == "pay" and 1) or 0)
    if way == "late":
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(0.06)
    for _ in range(3 * (way == "deaf")):  # It cannot be stopped, and is abandoned.
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(0.15)
    hang_s = 3 if world.fleet else 3600  # Workers poll, so their time is not free.
    await asyncio.sleep(hang_s if way == "hang" else world.random.choice([0, 0.002, 0.01]))
    return payload["name"]


def _handler(kind):
    async def handle(payload, step):
        return await _act(kind, payload, step)

    return handle


def _undo(kind):
    async def undo(payload, output, step):
        assert output in (payload["name"], "by hand")
        await _act(kind, payload, step)

    return undo


def _may_fail(step):
    world = step.environment["owner"].simulation
    if world.unrest and world.random.random() < 0.2:
        raise StepError("BROKEN", "it broke")


def _caller(called):
    async def handle(payload, step):
        """Unlike the others, it may fail after its effect."""
        step.environment["owner"].simulation.counts["inner calls"] += 1
        # The call's key follows from its payload, so that must not have a time or an edit.
        output = await step.call(called, {"name": payload["name"]})
        _may_fail(step)
        return output

    return handle


async def _flow(payload, step):
    """A durable handler. What it asks for follows from its script and from the answers."""
    step.environment["owner"].simulation.counts["entries of durable handlers"] += 1
    await _follow(payload["script"], payload["name"], payload["when"], step)
    _may_fail(step)
    return payload["name"]


async def _follow(script, name, when, step):
    """Returns the winners of its races. The names of the calls after those depend on them."""
    way, parts = script["way"], script.get("parts")
    if way == "ask":
        with contextlib.suppress(*[StepError] * script["forgives"]):
            await _ask(script["asked"], name, when, step)
        return ""
    if way == "nested":
        await step.call("flow", {"name": name, "when": when, "script": script | {"way": "each"}})
        return ""
    if way == "each":
        won = ""
        for index, part in enumerate(parts):
            won += await _follow(part, f"{name}~{index}{won}", when, step)
        return won
    branches = (_follow(part, f"{name}~{index}", when, step) for index, part in enumerate(parts))
    tasks = list(map(asyncio.ensure_future, branches))
    try:
        if way == "all":
            return "".join(await asyncio.gather(*tasks))
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        first = min(done, key=tasks.index)
        return f"{first.result()}w{tasks.index(first)}"
    finally:
        for task in tasks:
            task.cancel()
            task.add_done_callback(lambda it: it.cancelled() or it.exception())


def _ask(asked, name, when, step):
    if "sleep" in asked:
        return step.sleep(asked["sleep"]["ms"])
    if receive := asked.get("receive"):
        timeout_ms = receive.get("timeout_ms")
        return step.receive(receive["signal"], timeout_ms, schema=receive.get("schema"))
    is_child = asked["action"] == "execute_plan"
    payload = {"plan": _CHILD, "inputs": {"at": name}} if is_child else {"name": name, "when": when}
    return step.call(payload=payload, **asked)


def _counted(name, options, handler):
    async def handle(payload, step):
        with step.environment["owner"].simulation.fleet.attempt(name, options, step):
            return await handler(payload, step)

    return handle


@cache
def actions_of(deploy, limits=()):
    """Each deploy adds an optional field to the payloads."""
    fields = {f"added{number}": {"type": "string"} for number in range(deploy)}
    fields |= dict.fromkeys(["name", "of", "when", "script", "edit"], True)
    schema = {"type": "object", "properties": fields}
    actions = Actions()
    limit_of = {name: dict(options) for name, *options in limits}

    def register(name, handler, **options):
        if limit := limit_of.get(name, {}):
            handler = _counted(name, limit, handler)
        options |= {"payload_schema": schema} if deploy else {}
        actions.register(name, **options, **limit)(handler)

    register("pay", _handler("pay"), undo=_undo("unpay"), estimate=1)
    register("send", _handler("send"), undo=_undo("unsend"), idempotent=True)
    register("note", _handler("note"))
    register("unnote", _handler("unnote"))
    register("relay", _caller("relayed"))
    register("relayed", _handler("relay"))
    register("resend", _caller("resent"), idempotent=True)
    register("resent", _handler("resend"), idempotent=True)
    register("flow", _flow, durable=True)
    return actions
