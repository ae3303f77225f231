"""From a journal back to what was submitted, and whether this host can go on with it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from types import MappingProxyType
from typing import Any

from planpact.actions.declaration import (
    EXECUTE_PLAN,
    PROMISES,
    UNDO_SUFFIX,
    AsRecorded,
    Declaration,
)
from planpact.actions.secrets import Secrets
from planpact.documents.problems import Problem, pointer, pointer_parts, quote
from planpact.documents.values import freeze
from planpact.expressions.inference import UNKNOWN_FIELD
from planpact.generated.contract import CONTRACT
from planpact.kernel.inbox import Decision
from planpact.plans.admission import Submission
from planpact.plans.checks import PlanCheck, Registered
from planpact.plans.limits import Limits
from planpact.plans.preview import preview
from planpact.plans.program import Program, compile_plan
from planpact.plans.resolving import Resolved
from planpact.recovery.history import Histories, History, children_of, descendants
from planpact.recovery.undoing import undo_plan

_SCHEMAS = {"payload_schema": "payload schema", "output_schema": "output schema"}
_MAX_MISFITS = 5

Needs = tuple[History, list[str]]
"""An execution that goes on, and the actions that it may yet call."""


def revive(
    history: History,
    actions: Registered,
    limits: Limits,
    environment: Mapping[str, Any],
    secrets: Secrets,
) -> Submission:
    """It is not admitted again."""
    body, result = history.given, history.result or {}
    needed = set(_still_needed(history)) if goes_on(history) else set()

    def known(name: str, then: Mapping[str, Any]) -> Declaration:
        now = actions.get(name)
        is_usable = now and name in needed and not _differences(then, now, PROMISES)
        if now and (is_usable or now.fingerprint == then or now is EXECUTE_PLAN):
            return now
        return AsRecorded.of(name, then)

    used = {name: known(name, then) for name, then in history.actions.items()}
    check = PlanCheck(body["plan"])
    if check.head and not history.was_refused:
        program = compile_plan(check.head, check, used, limits)
    else:
        program = Program(2 if "steps" in result else 1, [], {})
    return Submission(
        plan_id=body["plan_id"],
        execution_id=history.id,
        steps_total=result.get("steps_total", check.step_count),
        problems=(),
        program=program,
        deadline_ms=history.context.get("deadline_ms", math.inf) if program.steps else 0,
        inputs=history.context.get("inputs", {}),
        environment=MappingProxyType(dict(environment)),
        secrets=secrets,
        actions=used,
        recorded=body,
    )


def goes_on(history: History) -> bool:
    """Whether steps of it may yet run. Otherwise it only has to be closed."""
    return history.phase != "end" and (history.plan["version"] == 2 or history.phase == "idle")


def later_contract(history: History) -> Iterator[str]:
    """An earlier one is no obstacle: reading it has shown that today's has its transitions."""
    if history.contract_version > CONTRACT.version and not history.sealed:
        yield (
            f"it has gone on under version {history.contract_version} of the contract, and this "
            f"release has version {CONTRACT.version}; upgrade planpact"
        )


def left_after_a_cancel(
    history: History, histories: Histories, decisions: Sequence[Decision]
) -> Iterator[Needs]:
    """A run that is cancelled calls nothing more, but for its undos and its `finally`, and its
    children's.
    """
    if goes_on(history) and (final := history.plan.get("finally")):
        yield history, _actions_of(history, final)
    if goes_on(history) and history.plan.get("rollback") and history.rollback not in histories:
        if _may_yet_succeed(history, histories, decisions):
            yield from left_to_do(history, histories)
            return
        undos = undo_plan({history.id: history} | histories)["steps"]
        if names := [each["action"] for each in undos]:
            yield history, list(dict.fromkeys(names))
    for child in children_of(history, histories):
        if child.id == history.rollback or child.id in _under_finally(history):
            yield from left_to_do(child, histories)
        else:
            yield from left_after_a_cancel(child, histories, decisions)


def _under_finally(history: History) -> set[str]:
    return {child for step in history.recorded() if step.is_final for child in step.children}


def _may_yet_succeed(history: History, histories: Histories, decisions: Sequence[Decision]) -> bool:
    """Whether a step at or under it may come to have an undo that its journal does not yet tell."""
    vouched = {each.question for each in decisions if each.verdict == "output"}
    for each in history, *descendants(history, histories):
        for step in each.recorded():
            if step.meta.waits_for == "resolution":
                if (each.id, step.address, "in_doubt", step.attempts) in vouched:
                    return True
            elif step.children and step.meta.attempt != "none" and "undo" in step.planned:
                return True
    return False


def left_to_do(history: History, histories: Histories) -> Iterator[Needs]:
    for each in history, *descendants(history, histories):
        if goes_on(each):
            yield each, _still_needed(each)


def missing_context(
    context: Mapping[str, Any], environment: Mapping[str, Any], secrets: Mapping[str, Any]
) -> Iterator[str]:
    """Handlers may read any key that the run was given, and not only those that the plan names."""
    for name in context["environment"]:
        if name not in environment:
            yield f"the environment has no key {quote(name)}"
    for name in context.get("secrets", ()):
        if not isinstance(secrets.get(name), str):
            yield f"the secret {quote(name)} was not given"


def changed_actions(
    history: History, needed: list[str], actions: Registered, limits: Limits
) -> Iterator[str]:
    """Why the run cannot go on with today's actions.

    A journal holds only the fingerprints of schemas, so the old and the new cannot be compared.
    What matters is whether this run fits the new ones, and that can be checked.
    """
    called = (it for it in history.every_step() if it.is_call and it.action and not it.ended)
    then = {**history.actions, **{each.action: each.fingerprint for each in called}}
    reshaped: dict[str, str] = {}
    for name in needed:
        if name not in actions:
            yield f"the action {quote(name)} is not registered"
        elif not limits.allows(name.removesuffix(UNDO_SUFFIX)):
            yield f"this host does not allow the action {quote(name)}"
        elif name not in then:  # It undoes a step of a child.
            continue
        elif promises := _differences(then[name], actions[name], PROMISES):
            yield f"the action {quote(name)} has changed its {promises}"
        elif schemas := _differences(then[name], actions[name], _SCHEMAS):
            reshaped[name] = f"the action {quote(name)} has changed its {schemas}"
    if not reshaped:
        return
    # A step that has ended keeps its recorded output, whatever its action would give today.
    relied_on = {
        name: actions[name]
        for name in then
        if name in actions and (name in needed or actions[name].fingerprint == then[name])
    }
    changed = {name: actions[name] for name in reshaped}
    misfits = chain(
        _misfits_of_records(history, changed),
        _misfits_of_plan(history, relied_on),
        _misfits_ahead(history, changed, limits),
    )
    if found := dict.fromkeys(islice(misfits, _MAX_MISFITS)):
        yield f"{', '.join(reshaped.values())}, and this run does not fit: {'; '.join(found)}"


def _differences(then: Mapping[str, Any], action: Declaration, parts: Mapping[str, str]) -> str:
    now = action.fingerprint
    return " and ".join(said for key, said in parts.items() if then.get(key) != now.get(key))


def _misfits_of_records(history: History, actions: Registered) -> Iterator[str]:
    """Each value that will yet be read: by an attempt, by a later step or by an undo."""
    rolls_back = history.plan.get("rollback")
    for step in history.recorded():
        action = None if step.is_group else actions.get(step.action)
        problems = []
        if action and step.succeeded:
            problems += action.output_schema.problems(step.output, "", "/output")
        will_be_called = (step.payload or step.is_call) and not step.ended
        if action and (will_be_called or (rolls_back and step.succeeded)):
            problems += _misfits_of_call(action, step.call, "/payload")
        if rolls_back and step.undo and (undo := actions.get(step.undo.get("action", ""))):
            problems += _misfits_of_call(undo, Resolved.from_record(step.undo), "/undo/payload")
        yield from (f"step {step.address}: {it.path}: {it.message}" for it in problems)


def _misfits_of_call(action: Declaration, payload: Resolved, at: str) -> list[Problem]:
    problems = action.payload_problems(payload.value, at, payload.secret_pointers)
    return problems or _unread_keys(action, payload.value, at)


def _unread_keys(action: Declaration, payload: Any, at: str) -> list[Problem]:
    """A person may have approved `dry_run: true` for a field that has since been renamed."""
    return [it for it in action.payload_warnings(payload, at, ()) if it.code == UNKNOWN_FIELD]


def _misfits_ahead(history: History, actions: Registered, limits: Limits) -> Iterator[str]:
    """In payloads that are yet to be resolved, as far as the inputs and outputs tell."""
    submission, ended = revive(history, actions, limits, {}, Secrets({})), _ended(history)
    outputs = {
        it.address: it.output
        for it in history.recorded()
        if it.succeeded and not it.owner and "for_each" not in it.planned
    }
    for each in preview(submission.program, submission.inputs, limits, outputs):
        if each.action not in actions or each.payload is None or each.step in ended:
            continue
        # Where it may not run at all, it would be no worse off than in a new run.
        problems = [each.misfit] if each.misfit and each.fate == "fail" else []
        for it in problems or _unread_keys(actions[each.action], each.payload, ""):
            yield f"step {each.step}: /payload{it.path}: {it.message}"


def _misfits_of_plan(history: History, actions: Registered) -> Iterator[str]:
    """What admission would refuse today, in the steps that have not ended and in the outputs."""
    check, ended = PlanCheck(history.plan), _ended(history)
    for problem in chain(check.payloads(actions), check.data_flow(actions)):
        part, *rest = pointer_parts(problem.path)
        if part not in ("steps", "finally"):
            yield f"{problem.path}: {problem.message}"
        elif (name := history.plan[part][int(rest[0])]["id"]) not in ended:
            yield f"step {name}: {pointer(rest[1:])}: {problem.message}"


def _ended(history: History) -> set[str]:
    return {it.address for it in history.recorded() if it.ended}


def _still_needed(history: History) -> list[str]:
    """The actions of the steps that have not ended; with a rollback, of all."""
    needed = _actions_of(history, history.planned_steps)
    return (
        list(dict.fromkeys([*history.actions, *needed])) if history.plan.get("rollback") else needed
    )


def _actions_of(history: History, steps: Sequence[Mapping[str, Any]]) -> list[str]:
    """Of those that have not ended, with the calls that their durable handlers wait for."""
    ended = _ended(history)
    left = {each["id"]: each for each in steps if each["id"] not in ended}
    names = [each["action"] for each in left.values() if "action" in each]
    if EXECUTE_PLAN.name in names:
        plan = {**history.plan, "steps": list(left.values()), "finally": []}
        names = PlanCheck(freeze(plan)).action_names
    calls = (it for it in history.every_step() if it.is_call and not it.ended and it.id in left)
    return list(dict.fromkeys([*names, *(each.action for each in calls if each.action)]))
