"""Executors that each run plans wrongly in one way, with the clauses that say so."""

import asyncio
import inspect
import time
from dataclasses import asdict
from types import SimpleNamespace

from tests.conformance.flaws import breaks
from tests.conformance.independent import Fatal, Independent, error, handler_and_schema


@breaks("ERR-2")
class LosesCodes(Independent):
    def classify(self, step, raised):
        fault = super().classify(step, raised)
        return fault if isinstance(raised, MemoryError) else fault | {"error_code": "FAILED"}


@breaks("ERR-4")
class MisreadsMemoryError(Independent):
    def classify(self, step, raised):
        return super().classify(step, KeyError() if isinstance(raised, MemoryError) else raised)


@breaks("ADM-1")
class RaisesOnRefusal(Independent):
    async def admit(self, run):
        try:
            await super().admit(run)
        except Fatal as refusal:
            raise ValueError(refusal) from None


@breaks("ADM-1")
class RunsAStepBeforeRefusing(Independent):
    async def admit(self, run):
        try:
            await super().admit(run)
        except Fatal as refusal:
            if refusal.args[0]["error_code"] == "ACTION_NOT_FOUND":
                await self.attempt(run, run.plan.steps[0])
            raise


@breaks("ADM-12")
class ReplaysARepeatedId(Independent):
    async def execute(self, plan, ctx):
        if ctx.execution_id not in self.seen:
            self.last = await super().execute(plan, ctx)
        return self.last


@breaks("RUN-1", "POL-6")
class IgnoresDependencies(Independent):
    async def wait_for_dependencies(self, run, step):
        pass


@breaks("POL-6")
class RunsAfterAFailedDependency(Independent):
    def check_dependencies(self, run, step):
        pass


@breaks("RUN-3")
class ExpandsTemplates(Independent):
    def call(self, run, step):
        handler, _ = handler_and_schema(self.actions, step.action)
        texts = [it.replace("${{ 1 + 1 }}", "2") for it in step.payload.get("texts", ())]
        return handler(step.payload | ({"texts": texts} if texts else {}))


@breaks("RUN-4")
class MutatesThePlan(Independent):
    def outcome(self, run):
        run.plan.metadata["ran"] = True
        return super().outcome(run)


@breaks("RUN-6")
class SharesItsEnvironment(Independent):
    def call(self, run, step):
        handler, _ = handler_and_schema(self.actions, step.action)
        return handler(dict(step.payload), SimpleNamespace(environment=run.ctx.environment))


@breaks("TIM-1")
class SoftTimeouts(Independent):
    async def timed(self, run, step, call):
        began, output = time.monotonic(), await call
        if step.timeout_ms and time.monotonic() - began >= step.timeout_ms / 1000:
            raise TimeoutError
        return output


@breaks("TIM-1")
class KeepsALateResult(Independent):
    async def timed(self, run, step, call):
        return await asyncio.wait_for(call, step.timeout_ms and step.timeout_ms / 1000)


@breaks("TIM-2")
class OneTimeoutForAllAttempts(Independent):
    async def timed(self, run, step, call):
        began = vars(run).setdefault(step.id, time.monotonic())
        left_ms = step.timeout_ms and step.timeout_ms - (time.monotonic() - began) * 1000
        return await super().timed(run, SimpleNamespace(timeout_ms=left_ms), call)


@breaks("TIM-3")
class TimeoutIsAlwaysFatal(Independent):
    def timeout_severity(self, policy):
        return "fatal"


@breaks("TIM-4")
class IgnoresThePlansTimeout(Independent):
    def limit(self, run):
        return None, "PLAN_TIMEOUT"


@breaks("OUT-8", "DOC-8")
class KeepsAnUnfinishedOutput(Independent):
    def result(self, run, status, fault):
        if fault and fault["error_code"] == "PLAN_TIMEOUT":
            run.outputs[run.plan.steps[0].id] = None
        return super().result(run, status, fault)


@breaks("POL-1")
class SkipsAFatalError(Independent):
    def tolerate(self, step, fault):
        if (step.on_failure, fault["severity"]) == ("skip", "fatal"):
            return fault
        return super().tolerate(step, fault)


@breaks("POL-3")
class HaltsUnderSkip(Independent):
    def tolerate(self, step, fault):
        if (step.on_failure, fault["severity"]) == ("skip", "error"):
            raise Fatal(error("EXECUTION_HALTED", step=step, cause=fault))
        return super().tolerate(step, fault)


@breaks("POL-4")
class TooManyAttempts(Independent):
    def retries(self, policy, step, fault, number):
        return super().retries(policy, step, fault, number - 1)


@breaks("POL-4", "POL-9")
class RetriesUnlistedCodes(Independent):
    def listed(self, policy, code):
        return True


@breaks("POL-9")
class NoCodesMeansAll(Independent):
    def listed(self, policy, code):
        return not policy.retryable_error_codes or super().listed(policy, code)


@breaks("POL-5")
class RetriesAWarning(Independent):
    def retries(self, policy, step, fault, number):
        as_error = {"severity": "error"} if fault["severity"] == "warn" else {}
        return super().retries(policy, step, fault | as_error, number)


@breaks("POL-8")
class NoBackoff(Independent):
    def backoff_ms(self, policy, number):
        return 0


@breaks("POL-8")
class UncappedBackoff(Independent):
    def backoff_ms(self, policy, number):
        return policy.backoff_ms * policy.backoff_multiplier ** (number - 1)


@breaks("POL-8")
class OverflowingBackoff(UncappedBackoff):
    def backoff_ms(self, policy, number):
        return min(super().backoff_ms(policy, number), policy.max_backoff_ms)


@breaks("POL-8")
class WaitsAfterTheLastAttempt(Independent):
    async def attempts(self, run, step):
        policy = run.plan.retry_policy
        if (fault := await super().attempts(run, step)) and policy:
            await asyncio.sleep(self.backoff_ms(policy, policy.max_attempts) / 1000)
        return fault


@breaks("OUT-3")
class PartialWithNoSuccess(Independent):
    def outcome(self, run):
        status, fault = super().outcome(run)
        return ("partial", fault["cause"]) if status == "failure" else (status, fault)


@breaks("OUT-6")
class NeverNotifies(Independent):
    async def deliver(self, receiver, given):
        if isinstance(given, dict):
            await super().deliver(receiver, given)


@breaks("OUT-7")
class LeavesATimerRunning(Independent):
    async def announce(self, result):
        self.deliveries.add(asyncio.create_task(asyncio.Event().wait()))
        await super().announce(result)


@breaks("OUT-7")
class CannotBeClosed(Independent):
    async def aclose(self):
        raise OSError("still in use")


@breaks("OUT-9")
class MutableResult(Independent):
    def result(self, *arguments):
        return SimpleNamespace(**asdict(super().result(*arguments)))


@breaks("EVT-1")
class NoEvent(Independent):
    async def deliver(self, receiver, given):
        if not isinstance(given, dict):
            await super().deliver(receiver, given)


@breaks("EVT-1")
class EachEventTwice(Independent):
    async def announce(self, result):
        await super().announce(result)
        await super().announce(result)


@breaks("EVT-3")
class LetsAListenerRaise(Independent):
    async def deliver(self, receiver, given):
        receiver(given)


@breaks("EVT-3")
class WaitsForAListener(Independent):
    async def deliver(self, receiver, given):
        if inspect.iscoroutinefunction(receiver):
            await receiver(given)
        else:
            await super().deliver(receiver, given)


@breaks("EVT-3")
class SharesItsOutputs(Independent):
    async def announce(self, result):
        self.outputs = result.result_payload
        await super().announce(result)

    async def deliver(self, receiver, given):
        def sharing(copy):
            receiver(copy | {"result": {"result_payload": self.outputs}})

        is_plain_listener = isinstance(given, dict) and not inspect.iscoroutinefunction(receiver)
        await super().deliver(sharing if is_plain_listener else receiver, given)
