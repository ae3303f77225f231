"""Going on from a stored run: resuming it, or starting its successor."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from planpact.actions.declaration import EXECUTE_PLAN
from planpact.actions.secrets import Secrets
from planpact.documents.values import freeze
from planpact.driver.clock import Clock
from planpact.driver.descendants import spent_by
from planpact.driver.desk import Desk
from planpact.driver.family import Family, Host
from planpact.driver.root import Root
from planpact.exceptions import InvalidPlan, UsageError
from planpact.plans.admission import admit
from planpact.plans.context import ExecutionContext
from planpact.plans.copies import Application
from planpact.recovery import reviving
from planpact.recovery.history import descendants, read_family
from planpact.recovery.precedents import inherited
from planpact.scheduler.board import Setting


async def resumed(
    host: Host, execution_id: str, environment: Mapping[str, Any], secrets: Mapping[str, str]
) -> Root:
    if not (isinstance(environment, Mapping) and isinstance(secrets, Mapping)):
        raise UsageError("environment and secrets are mappings")
    summary = await Desk(host.store).root(execution_id, "resume")
    family = Family(host, Clock(), summary.execution_id)
    try:
        if not summary.sealed:
            await host.store.claim(family.claim)  # First, so that the journal can grow no more.
        root = await _revived(family, environment, secrets)
        if family.lost:
            raise family.lost
    except BaseException:
        host.store.release(family.claim)
        raise
    if family.histories[summary.execution_id].sealed and not summary.sealed:
        host.store.release(family.claim)
    return root


async def _revived(
    family: Family, environment: Mapping[str, Any], secrets: Mapping[str, str]
) -> Root:
    host, name = family.host, family.claim.root
    family.histories = histories = await read_family(host.store.read, name, predecessors=True)
    family.take(await host.store.decisions(name))
    history = histories[name]
    under_it = list(descendants(history, histories))
    going_on = [each for each in (history, *under_it) if reviving.goes_on(each)]
    reasons = [*reviving.other_contract(history)]
    if going_on and not reasons:
        reasons += reviving.missing_context(history, environment, secrets)
        if (
            history.workspace
            and not host.files.root
            and EXECUTE_PLAN.name in history.opened["actions"]
        ):
            reasons.append("its executor had a workspace for child plans, and this one has none")
        reasons += (
            it
            for each in going_on
            for it in reviving.changed_actions(each, host.actions, host.limits)
        )
    if reasons:
        raise UsageError(f"execution {name} cannot be resumed: {'; '.join(dict.fromkeys(reasons))}")
    family.clock.catch_up(max(each.records[-1]["at"] for each in (history, *under_it)))
    family.allowance.steps -= sum(max(1, len(each.trails)) for each in under_it if each.sealed)
    masked = Secrets({key: value for key, value in secrets.items() if isinstance(value, str)})
    redrives = history.opened.get("redrives")
    setting = Setting(
        spent=spent_by(name, histories),
        precedents=inherited(redrives, histories) if redrives else (),
        redrives=redrives,
    )
    submission = reviving.revive(history, host.actions, host.limits, environment, masked)
    return Root(submission, family, setting, history)


async def successor(
    host: Host,
    execution_id: str,
    inputs: Mapping[str, Any],
    given: Mapping[str, Any],
) -> Root:
    """A refusal is raised and not stored, as it would use up the one successor."""
    if not all(
        isinstance(it or {}, Mapping) for it in (inputs, given["environment"], given["secrets"])
    ):
        raise UsageError("inputs, environment and secrets are mappings")
    summary = await Desk(host.store).root(execution_id, "redrive")
    name = summary.execution_id
    if not summary.sealed:
        raise UsageError(f"execution {name} has not ended, so it cannot be redriven; resume it")
    histories = await read_family(host.store.read, name, predecessors=True)
    history, clock = histories[name], Clock()
    plan, held = freeze(history.plan), history.context
    if (
        not isinstance(plan, dict)
        or plan.get("version") != 2
        or not isinstance(held["inputs"], dict)
    ):
        raise UsageError(f"execution {name} cannot be redriven: only a version 2 plan can")
    environment, secrets = given["environment"] or {}, given["secrets"] or {}
    if missing := list(reviving.missing_context(history, environment, secrets)):
        raise UsageError(f"execution {name} cannot be redriven: {'; '.join(missing)}")
    context = ExecutionContext.new(
        plan, inputs={**held["inputs"], **inputs}, environment=environment, secrets=secrets or None
    )
    names = ("request_id", "correlation_context", "parent_execution_id", "user_id")
    kept: dict[str, Any] = {key: given.get(key) or held.get(key) for key in names}
    context = evolve(
        context,
        execution_id=given["execution_id"] or context.execution_id,
        **kept,
    )
    submission = admit(Application.of(plan, context), host.actions, host.limits, clock.now())
    if submission.problems:
        raise InvalidPlan(submission.problems)
    return Root.of(
        submission, host, clock, Setting(precedents=inherited(name, histories), redrives=name)
    )
