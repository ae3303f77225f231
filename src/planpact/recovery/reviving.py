"""From a journal back to what was submitted, and whether this host can go on with it."""

import math
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

from planpact.actions.declaration import EXECUTE_PLAN, UNDO_SUFFIX, Declaration
from planpact.actions.secrets import Secrets
from planpact.documents.problems import quote
from planpact.documents.schemas import Schema
from planpact.documents.values import freeze
from planpact.generated import execution, step
from planpact.generated.contract import CONTRACT
from planpact.plans.admission import Submission
from planpact.plans.checks import PlanCheck, Registered
from planpact.plans.limits import Limits
from planpact.plans.program import Program, compile_plan
from planpact.recovery.history import History

_CHANGES = {
    "payload_schema": "payload schema",
    "output_schema": "output schema",
    "idempotent": "idempotence",
    "undo": "undo",
}


def revive(
    history: History,
    actions: Registered,
    limits: Limits,
    environment: Mapping[str, Any],
    secrets: Secrets,
) -> Submission:
    """It is not admitted again. An action that is not needed any more may be missing."""
    body, result = freeze(history.opened["body"]), history.result or {}
    known = {
        name: actions.get(name) or Declaration(name, Schema(True), Schema(True), it["idempotent"])
        for name, it in history.opened["actions"].items()
    }
    check = PlanCheck(body["plan"])
    if check.head and history.records[1]["transition"] != "refuse":
        program = compile_plan(check.head, check, known, limits)
    else:
        program = Program(2 if "steps" in result else 1, [], {})
    return Submission(
        plan_id=body["plan_id"],
        execution_id=history.id,
        steps_total=result.get("steps_total", check.step_count),
        problems=(),
        program=program,
        deadline_ms=history.context.get("deadline_ms", math.inf) if program.steps else 0,
        inputs=body["context"].get("inputs", {}),
        environment=MappingProxyType(dict(environment)),
        secrets=secrets,
        actions=known,
        recorded=body,
    )


def goes_on(history: History) -> bool:
    """Whether steps of it may yet run. Otherwise it only has to be closed."""
    is_over = history.state in execution.MACHINE.outcomes
    return not is_over and (history.plan["version"] == 2 or history.state == "waiting")


def other_contract(history: History) -> Iterator[str]:
    if history.opened["contract_digest"] != CONTRACT.digest:
        yield "it started under another contract, and needs the release that has that one"


def missing_context(
    history: History, environment: Mapping[str, Any], secrets: Mapping[str, Any]
) -> Iterator[str]:
    """Handlers may read any key that the run was given, and not only those that the plan names."""
    for name in history.context["environment"]:
        if name not in environment:
            yield f"the environment has no key {quote(name)}"
    for name in history.context.get("secrets", ()):
        if not isinstance(secrets.get(name), str):
            yield f"the secret {quote(name)} was not given"


def changed_actions(history: History, actions: Registered, limits: Limits) -> Iterator[str]:
    for name in _still_needed(history):
        then = history.opened["actions"][name]
        if name not in actions:
            yield f"the action {quote(name)} is not registered"
        elif not limits.allows(name.removesuffix(UNDO_SUFFIX)):
            yield f"this host does not allow the action {quote(name)}"
        else:
            now = actions[name].fingerprint
            if changed := [said for key, said in _CHANGES.items() if then.get(key) != now.get(key)]:
                yield f"the action {quote(name)} has changed its {' and '.join(changed)}"


def _still_needed(history: History) -> list[str]:
    """The actions of the steps that have not ended; with a rollback, of all."""
    if history.plan.get("rollback"):
        return list(history.opened["actions"])
    ended = {it.address for it in history.trails.values() if it.state in step.MACHINE.outcomes}
    left = [each for each in history.plan["steps"] if each["id"] not in ended]
    if any(each["action"] == EXECUTE_PLAN.name for each in left):
        return PlanCheck(freeze({**history.plan, "steps": left})).action_names
    return list(dict.fromkeys(each["action"] for each in left))
