"""The whole of `execute` is timed: admission, validation, timeouts and the journal."""

from functools import partial

from benchmark import plans
from benchmark.contestants.serving import STEPS, ran, serve
from planpact import Actions, ExecutionContext, PlanExecutor

actions = Actions()


@actions.register("async")
async def in_task(payload):
    ran.append(None)
    return 1


@actions.register("threaded")
def on_thread(payload):
    ran.append(None)
    return 1


actions.register("process", isolation="process")(lambda payload: 1)


def case(store, make, shape, action):
    executor, plan = PlanExecutor(actions=actions, store=store), make(STEPS[shape], action)

    async def run():
        result = await executor.execute(plan, ExecutionContext.new(plan))
        if result.status != "success":
            raise RuntimeError(result.error)
        if action == "process":  # A worker cannot add to this process's list.
            outputs = result.result_payload
            ran.extend(None for each in outputs.get("each", outputs.values()) if each == 1)

    return run


SHAPES = {"chain": plans.chain, "fan-out": plans.for_each, "static fan-out": plans.fan_out}
cases = {}
for where, store in ("in memory", None), ("on SQLite", "planpact.db"):
    for action in "async", "threaded", "process":
        row = f"planpact {where}" + (f", {action}" if action != "async" else "")
        for shape, make in SHAPES.items():
            cases[f"{row}|{shape}|"] = partial(case, store, make, shape, action)
    row = f"planpact {where}, each step reading the last"
    cases[f"{row}|chain|"] = partial(case, store, plans.reading_chain, "chain", "async")
serve(cases)
