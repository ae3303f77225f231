"""Whether a run that was admitted should have been, as far as its journal can tell."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

from planpact.audit.findings import Tally
from planpact.audit.links import Record
from planpact.audit.plan import Document, Plan
from planpact.audit.standards import Standard
from planpact.documents.problems import quote
from planpact.documents.schemas import InvalidSchema, Schema
from planpact.documents.subschemas import MAX_SUBSCHEMAS, expanded_size
from planpact.expressions.errors import ExpressionError


def admitted_plan(opened: Record, standard: Standard, tally: Tally) -> Plan | None:
    """None, and a finding, if it is too broken to hold the run against."""
    source, context = opened["body"]["plan"], opened["body"]["context"]
    version = 2 if isinstance(source, dict) and source.get("version") == 2 else 1
    if not standard.fits(f"plan_v{version}", source, tally, "ADM-3", "the admitted plan"):
        return None
    # It is recorded with no plan, and with names alone for what is never stored.
    named = {key: dict.fromkeys(context[key], "") for key in context.keys() & _NAMES_ONLY}
    whole = {**context, **named, "plan": _stand_in(source)}
    if not standard.fits("context", whole, tally, "ADM-3", "the context"):
        return None
    try:
        plan = Plan(source, standard.contract.definitions)
    except ExpressionError as error:
        tally.find("EXP-6", f"the admitted plan has an expression that cannot be read: {error}")
        return None
    if source.get("id", opened["body"]["plan_id"]) != opened["body"]["plan_id"]:
        tally.find("ADM-3", "its plan_id is not the id of its plan")
    if context["execution_id"] != opened["execution_id"]:
        tally.find("ADM-3", "its context is that of another execution")
    _check_context(plan, context, tally)
    return plan if _check_steps(plan, opened.get("actions", {}), tally) else None


_NAMES_ONLY = {"environment", "secrets"}


def _stand_in(plan: Document) -> Document:
    """So that a large plan is not validated twice."""
    return {**plan, "steps": plan["steps"][:1]}


def _check_steps(plan: Plan, actions: Document, tally: Tally) -> bool:
    before = tally.counts["conformance"]
    graph = {step.id: [*step.needs, *step.after] for step in plan.steps}
    if len(graph) < len(plan.steps):
        tally.find("ADM-3", "two steps of the admitted plan share an id")
    for step in plan.steps:
        for name in (each for each in graph[step.id] if each not in graph):
            tally.find("ADM-4", f"step {step.id} depends on the unknown step {quote(name)}")
        if step.action not in actions:
            tally.find("ADM-7", f"the action {quote(step.action)} was not registered")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        tally.find("ADM-4", f"the admitted plan has a cycle: {' -> '.join(error.args[1][:20])}")
    return tally.counts["conformance"] == before


def _check_context(plan: Plan, context: Document, tally: Tally) -> None:
    if (
        "deadline_ms" in context
        and context["deadline_ms"] - context["started_at"] < plan.timeout_ms
    ):
        tally.find("ADM-5", "its deadline left less than the plan's timeout")
    for key in {*plan.source.get("context_requirements", ())} - {*context.get("environment", ())}:
        tally.find("ADM-6", f"its environment had no key {quote(key)}")
    fields = (field for step in plan.steps for field in step.fields.values())
    used = {name for field in fields for name in field.names_under("secrets")}
    for name in used - {*context.get("secrets", ())}:
        tally.find("SEC-1", f"it was not given the secret {quote(name)}")
    if "inputs" in plan.source and (problem := _misfit(plan.source["inputs"], context["inputs"])):
        tally.find("PLN-5", f"its inputs do not fit the plan's schema: {problem}")


def _misfit(schema: Document, inputs: Any) -> str | None:
    try:
        if expanded_size(schema) > MAX_SUBSCHEMAS:
            raise InvalidSchema(f"its references expand past {MAX_SUBSCHEMAS:,} subschemas")
        return next(map(str, Schema(schema).problems(inputs, "")), None)
    except InvalidSchema as error:
        return str(error)
