"""An executor written from the original clauses alone, which differs on each of our rulings."""

import asyncio
import inspect
import time
from collections import defaultdict
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from types import MappingProxyType, SimpleNamespace

import attrs
from jsonschema_rs import is_valid, validator_for

from planpact import StepError

UUID = {
    "type": "string",
    "pattern": "^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$",
}
INTEGER, TEXT, OBJECT = {"type": "integer"}, {"type": "string"}, {"type": "object"}
TEXTS = {"type": "array", "items": TEXT}


def record(required, optional):
    properties = required | optional
    closed = {"additionalProperties": False, "properties": properties, "required": [*required]}
    return OBJECT | closed


STEP = record(
    {"id": UUID, "action": TEXT | {"minLength": 1, "maxLength": 100}, "payload": OBJECT},
    {"depends_on": TEXTS, "on_failure": {"enum": ["halt", "skip", "retry"]}, "timeout_ms": INTEGER},
)
RETRY = record(
    {},
    dict.fromkeys(["max_attempts", "backoff_ms", "max_backoff_ms"], INTEGER)
    | {"backoff_multiplier": {"type": "number", "minimum": 1}, "retryable_error_codes": TEXTS},
)
PLAN = record(
    {
        "id": UUID,
        "version": {"const": 1},
        "created_at": INTEGER | {"minimum": 1},
        "name": TEXT | {"minLength": 1, "maxLength": 255},
        "steps": {"type": "array", "items": STEP, "minItems": 1, "maxItems": 1024},
        "context_requirements": TEXTS | {"minItems": 1},
    },
    dict.fromkeys(["priority", "timeout_ms", "estimated_duration_ms"], INTEGER)
    | {"retry_policy": RETRY, "metadata": OBJECT, "tags": TEXTS},
)
CONTEXT = record(
    {"execution_id": UUID, "started_at": INTEGER, "deadline_ms": INTEGER},
    {"parent_execution_id": UUID, "user_id": UUID, "request_id": UUID}
    | {"correlation_context": OBJECT | {"additionalProperties": TEXT}},
)
IS_PLAN, IS_CONTEXT = validator_for(PLAN).is_valid, validator_for(CONTEXT).is_valid


def handler_and_schema(actions, name):
    return actions[name].function, actions[name].payload_schema


def document(model, *without):
    def given(field, value):
        unset = value is None and field.default is None
        return not unset and field.name not in without

    return model if isinstance(model, dict) else attrs.asdict(model, filter=given)


def now_ms():
    return time.time_ns() // 1_000_000


def error(code, severity="fatal", step=None, cause=None, message="see the code", **context):
    return {
        "error_code": code,
        "message": message[:1000],
        "step_id": step and step.id,
        "severity": severity,
        "recoverable": severity != "fatal",
        "cause": cause,
        "context": context,
    }


class DuplicateExecution(Exception):
    pass


class Fatal(Exception):
    """Its argument is the run's error."""


@dataclass(frozen=True)
class Result:
    plan_id: str
    execution_id: str
    status: str
    completed_at: int
    duration_ms: int
    steps_executed: int
    steps_total: int
    result_payload: dict
    error: dict | None


class Independent:
    def __init__(self, *, actions, listeners, on_error):
        self.actions, self.listeners, self.on_error = actions, listeners, on_error
        self.seen, self.deliveries = set(), set()

    async def execute(self, plan, ctx):
        self.claim(ctx.execution_id)
        run = SimpleNamespace(plan=plan, ctx=ctx, outputs={}, tolerated={}, began=time.monotonic())
        try:
            await self.admit(run)
            await self.run_within_limits(run)
            status, fault = self.outcome(run)
        except Fatal as fatal:
            status, fault = "failure", fatal.args[0]
        result = self.result(run, status, fault)
        await self.announce(result)
        return result

    def claim(self, execution_id):
        if execution_id in self.seen:
            raise DuplicateExecution(execution_id)
        self.seen.add(execution_id)

    async def admit(self, run):
        if not self.well_formed(document(run.plan), document(run.ctx, "plan", "environment")):
            raise Fatal(error("INVALID_PAYLOAD"))
        for code, message in self.problems(run.plan, run.ctx):
            raise Fatal(error(code, message=message))

    def well_formed(self, plan, ctx):
        steps = plan["steps"]
        # The validator reads only JSON, and what is in a payload is not its concern.
        emptied = [it | {"payload": type(it["payload"])()} for it in steps]
        return IS_PLAN(plan | {"steps": emptied}) and IS_CONTEXT(ctx)

    def problems(self, plan, ctx):
        for step in plan.steps:
            if step.action not in self.actions:
                yield "ACTION_NOT_FOUND", "action"
            else:
                _, schema = handler_and_schema(self.actions, step.action)
                known = {key: it for key, it in step.payload.items() if key in schema["properties"]}
                if not is_valid(schema, known):
                    yield "INVALID_PAYLOAD", "payload"
        if any(key not in ctx.environment for key in plan.context_requirements):
            yield "CONTEXT_MISSING", "environment"
        if ctx.deadline_ms - ctx.started_at < plan.timeout_ms or ctx.deadline_ms <= now_ms():
            yield "DEADLINE_EXCEEDED", "deadline"
        graph = {step.id: step.depends_on for step in plan.steps}
        if len(graph) < len(plan.steps) or ctx.plan != plan:
            yield "INVALID_PAYLOAD", "documents"
        if any(needed not in graph for step in plan.steps for needed in step.depends_on):
            yield "DEPENDENCY_UNRESOLVED", "dependency"
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as cycle:
            yield "DEPENDENCY_UNRESOLVED", f"cycle {cycle.args[1]}"

    def limit(self, run):
        deadline = (run.ctx.deadline_ms - now_ms()) / 1000, "DEADLINE_EXCEEDED"
        return min((run.plan.timeout_ms / 1000, "PLAN_TIMEOUT"), deadline, key=lambda it: it[0])

    async def run_within_limits(self, run):
        seconds, code = self.limit(run)
        run.ended = defaultdict(asyncio.Event)
        tasks = [asyncio.create_task(self.run_step(run, it)) for it in reversed(run.plan.steps)]
        try:
            done, left = await asyncio.wait(tasks, timeout=seconds, return_when="FIRST_EXCEPTION")
        finally:
            for task in tasks:
                task.cancel()
        for raised in [task.exception() for task in done if task.exception()]:
            raise raised
        if left:
            raise Fatal(error(code))

    async def run_step(self, run, step):
        await self.wait_for_dependencies(run, step)
        self.check_dependencies(run, step)
        if fault := await self.attempts(run, step):
            run.tolerated[step.id] = self.tolerate(step, fault)
        run.ended[step.id].set()

    async def wait_for_dependencies(self, run, step):
        for needed in step.depends_on:
            await run.ended[needed].wait()

    def check_dependencies(self, run, step):
        if any(needed in run.tolerated for needed in step.depends_on):
            raise Fatal(error("DEPENDENCY_UNRESOLVED", step=step))

    async def attempts(self, run, step):
        policy, number = run.plan.retry_policy, 1
        while (fault := await self.attempt(run, step)) and self.retries(
            policy, step, fault, number
        ):
            await asyncio.sleep(self.backoff_ms(policy, number) / 1000)
            number += 1
        return fault

    def retries(self, policy, step, fault, number):
        wanted = policy and step.on_failure == "retry" and fault["severity"] == "error"
        return wanted and number < policy.max_attempts and self.listed(policy, fault["error_code"])

    def listed(self, policy, code):
        return code in policy.retryable_error_codes

    def backoff_ms(self, policy, number):
        wait_ms = policy.backoff_ms
        for _ in range(number - 1):
            wait_ms = min(wait_ms * policy.backoff_multiplier, policy.max_backoff_ms)
        return round(min(wait_ms, policy.max_backoff_ms))

    async def attempt(self, run, step):
        try:
            run.outputs[step.id] = await self.timed(run, step, self.call(run, step))
        except TimeoutError:
            return error("STEP_TIMEOUT", self.timeout_severity(run.plan.retry_policy), step)
        except Exception as raised:
            return self.classify(step, raised)

    def timeout_severity(self, policy):
        return "error" if policy and "STEP_TIMEOUT" in policy.retryable_error_codes else "fatal"

    def call(self, run, step):
        handler, _ = handler_and_schema(self.actions, step.action)
        environment = MappingProxyType(run.ctx.environment)
        return handler(deepcopy(step.payload), SimpleNamespace(environment=environment))

    async def timed(self, run, step, call):
        if step.timeout_ms is None:
            return await call
        async with asyncio.timeout(step.timeout_ms / 1000) as limit:
            output = await call
        if asyncio.get_running_loop().time() >= limit.when():
            raise TimeoutError
        return output

    def classify(self, step, raised):
        if isinstance(raised, StepError):
            return error(raised.code, raised.severity, step, message=raised.message)
        if isinstance(raised, MemoryError):
            return error("RESOURCE_EXHAUSTED", step=step)
        return error("HANDLER_CRASHED", step=step)

    def tolerate(self, step, fault):
        if fault["severity"] == "fatal":
            raise Fatal(fault)
        if fault["severity"] == "warn" or step.on_failure == "retry":
            return fault
        if step.on_failure == "skip":
            return error("STEP_SKIPPED", "warn", step, fault)
        raise Fatal(error("EXECUTION_HALTED", step=step, cause=fault))

    def outcome(self, run):
        faults = [run.tolerated[it.id] for it in run.plan.steps if it.id in run.tolerated]
        if not faults:
            return "success", None
        if not run.outputs:
            return "failure", error("EXECUTION_HALTED", cause=faults[0])
        return "partial", faults[0] | {"context": {"errors": faults}}

    def result(self, run, status, fault):
        plan = run.plan if isinstance(run.plan, dict) else attrs.asdict(run.plan, recurse=False)
        took_ms = int((time.monotonic() - run.began) * 1000)
        ids, counts = (plan["id"], run.ctx.execution_id), (len(run.outputs), len(plan["steps"]))
        return Result(*ids, status, now_ms(), took_ms, *counts, dict(run.outputs), fault)

    async def announce(self, result):
        event = {"name": f"plan_execution_{result.status}", "execution_id": result.execution_id}
        for listener in self.listeners:
            await self.deliver(listener, event)
        if result.status == "failure":
            await self.deliver(self.on_error, result)

    async def deliver(self, receiver, given):
        def call(copy):
            with suppress(Exception):
                receiver(copy)

        if inspect.iscoroutinefunction(receiver):
            self.deliveries.add(task := asyncio.create_task(receiver(deepcopy(given))))
            task.add_done_callback(self.deliveries.discard)
        else:
            asyncio.get_running_loop().run_in_executor(None, call, deepcopy(given))
