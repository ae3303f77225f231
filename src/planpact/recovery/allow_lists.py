"""Refusing a resume that lacks something which the run was allowed, and still needs.

A call is an obstacle only if the list that the run began with allows it. Otherwise the step was
going to fail anyway, and a refusal would make the host choose between that call and the whole run.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from planpact.actions.action import Action
from planpact.actions.declaration import EXECUTE_PLAN, UNDO_SUFFIX
from planpact.actions.secrets import Secrets
from planpact.exceptions import InvalidDocument
from planpact.kernel.addresses import split
from planpact.kernel.inbox import Decision
from planpact.plans.admission import Submission
from planpact.plans.checks import PlanCheck, Registered
from planpact.plans.files import NotAvailable, PlanFiles
from planpact.plans.limits import Limits
from planpact.plans.preview import preview
from planpact.recovery.history import Histories, History, children_of
from planpact.recovery.reviving import goes_on, revive
from planpact.recovery.undoing import undo_plan
from planpact.scheduler.state import REASONS

_MAX_REASONS = 5
_NO_WORKSPACE = "its executor had a workspace for child plans, and this one has none"


class _Call(NamedTuple):
    where: str
    action: str
    payload: Mapping[str, Any]
    """What cannot be known yet is a template."""
    may_be_undone: bool = False


def allow_lists_of(submission: Submission, actions: Registered) -> dict[str, list[str]]:
    """For its journal. A child plan may use any action. A secret entry is left out."""
    used = actions if EXECUTE_PLAN.name in submission.actions else submission.actions
    return {
        name: [it for it in action.allow_list if submission.secrets.mask(it) == it]
        for name, action in used.items()
        if isinstance(action, Action) and action.why_refused
    }


class AllowListCheck:
    def __init__(
        self,
        given: Mapping[str, Any],
        names: Collection[str],
        actions: Registered,
        limits: Limits,
        files: PlanFiles,
    ) -> None:
        """`given` is what the run's first host recorded, and `names` are its plan's actions."""
        self._actions, self._limits, self._files = actions, limits, files
        self._then: Mapping[str, Sequence[str]] = given.get("allow_lists", {})
        self._lacks_workspace = "workspace" in given and not files.root
        # An earlier release recorded no lists, so whatever its runs call counts as allowed then.
        used = actions if EXECUTE_PLAN.name in names else names
        self._narrowed = {
            name: action
            for name in used
            if isinstance(action := actions.get(name), Action) and action.why_refused
            if name not in self._then or not {*self._then[name]} <= {*action.allow_list}
        }
        self.is_needed = bool(
            self._narrowed or (self._lacks_workspace and EXECUTE_PLAN.name in names)
        )
        """False if this host has all that the run began with, as it mostly does."""
        self._files_read: set[tuple[str, bool]] = set()

    def reasons(self, histories: Histories, decisions: Collection[Decision]) -> list[str]:
        """Of the first history. The histories are whole: a snapshot lacks what is to be undone."""
        is_cancelled = any(each.verdict == "cancel" for each in decisions)
        verdicts = {each.question: each.verdict for each in decisions}
        first = next(iter(histories.values()))
        return self._reasons(self._calls(first, histories, verdicts, is_cancelled))

    def reasons_before_start(self, submission: Submission) -> list[str]:
        plan = submission.recorded["plan"]
        planned = {it["id"]: it for it in (*plan["steps"], *plan.get("finally", ()))}
        return self._reasons(
            call
            for it in preview(submission.program, submission.inputs, self._limits)
            if it.fate != "fail" and it.payload is not None
            for call in _calls_of(
                planned[split(it.step)[0]],
                f"step {it.step}",
                it.payload,
                submission.program.rollback,
            )
        )

    def _reasons(self, calls: Iterable[_Call]) -> list[str]:
        found: dict[str, str] = {}
        for call in (inner for each in calls for inner in self._with_child_plan(each)):
            if reason := self._why_refused(call):
                found.setdefault(reason, f"{call.where}: {reason}")
        return list(islice(found.values(), _MAX_REASONS))

    def _why_refused(self, call: _Call) -> str | None:
        name, payload = call.action, call.payload
        if name == EXECUTE_PLAN.name:
            is_inline = isinstance(payload.get("plan"), dict)
            return _NO_WORKSPACE if self._lacks_workspace and not is_inline else None
        if name.endswith(UNDO_SUFFIX):
            name, payload = name.removesuffix(UNDO_SUFFIX), payload["payload"]
        action = self._narrowed.get(name)
        if not (action and action.why_refused):
            return None
        if name in self._then and action.why_refused(payload, self._then[name]):
            return None
        return action.why_refused(payload, action.allow_list)

    def _calls(
        self,
        history: History,
        histories: Histories,
        verdicts: Mapping[Any, str],
        is_stopping: bool,
        may_be_undone: bool = False,
    ) -> Iterator[_Call]:
        """Those that it and its children may yet make."""
        if not goes_on(history):
            return
        if history.plan.get("rollback") and not (history.rollback in histories or history.verdict):
            may_be_undone = True
            plan = undo_plan({history.id: history} | histories)
            for step in plan["steps"]:
                where = f"the undo of step {plan['metadata']['undoes'][step['id']]['step']}"
                yield _Call(where, step["action"], step["payload"])
        settled = set()
        for step in history.recorded():
            waits = REASONS.get(step.meta.waits_for)
            verdict = verdicts.get((history.id, step.address, waits, step.attempts))
            if step.ended or verdict in ("reject", "fail", "output"):
                settled.add(step.address)
            is_stopping |= verdict in ("reject", "fail") and not (
                step.ended or step.owner or step.planned.get("on_failure") == "skip"
            )
        is_stopping |= history.phase == "rollback"
        for child in children_of(history, histories):
            stops = is_stopping and child.id != history.rollback
            yield from self._calls(child, histories, verdicts, stops, may_be_undone)
        if not is_stopping or history.plan.get("finally"):
            yield from self._steps_ahead(history, histories, settled, is_stopping, may_be_undone)

    def _steps_ahead(
        self,
        history: History,
        histories: Histories,
        settled: set[str],
        is_stopping: bool,
        may_be_undone: bool,
    ) -> Iterator[_Call]:
        """The steps of `finally` run however the others end, and are never undone."""
        known, outputs = {}, {}
        in_flight = {it.address for it in history.recorded() if it.meta.attempt != "none"}
        for step in history.recorded():
            if step.succeeded and "for_each" not in step.planned:
                outputs[step.address] = step.output
            elif step.children and step.children[-1] in histories and step.address in in_flight:
                settled.add(step.address)  # Its child has a journal, which says more.
            elif step.payload:
                known[step.address] = step.payload.value
        submission = revive(history, self._actions, self._limits, {}, Secrets({}))
        final = {each["id"]: each for each in history.plan.get("finally", ())}
        planned = {each["id"]: each for each in history.plan["steps"]} | final
        # A preview knows neither the round that a loop is in, nor what a durable handler calls.
        ahead = [
            (it.address, it.planned, it.call.value)
            for it in history.recorded()
            if (it.is_round and it.payload) or it.is_call
        ]
        ahead += (
            (it.step, planned[split(it.step)[0]], known.get(it.step, it.payload))
            for it in preview(submission.program, submission.inputs, self._limits, outputs)
            if it.fate != "fail"
        )
        for address, source, payload in ahead:
            name = split(address)[0]
            is_cut_off = is_stopping or (history.phase == "halt" and address not in in_flight)
            if payload is None or settled & {name, address} or (is_cut_off and name not in final):
                continue
            yield from _calls_of(
                source, f"step {address}", payload, may_be_undone and name not in final
            )

    def _with_child_plan(self, call: _Call) -> Iterator[_Call]:
        """The steps of a child that has not begun are taken as they are written."""
        yield call
        plan = call.payload.get("plan") if call.action == EXECUTE_PLAN.name else None
        if isinstance(plan, str) and (plan, call.may_be_undone) not in self._files_read:
            self._files_read.add((plan, call.may_be_undone))
            with suppress(NotAvailable, InvalidDocument):  # An earlier step may write it.
                plan = self._files.read(plan).value
        if isinstance(plan, dict) and PlanCheck(plan).is_sound:
            may_be_undone = call.may_be_undone or bool(plan.get("rollback"))
            for part, is_undone in ("steps", may_be_undone), ("finally", False):
                for step in plan.get(part, ()):
                    where, payload = f"{call.where}/{step['id']}", step.get("payload", {})
                    for each in _calls_of(step, where, payload, is_undone):
                        yield from self._with_child_plan(each)


def _calls_of(
    step: Mapping[str, Any], where: str, payload: Mapping[str, Any], may_be_undone: bool
) -> Iterator[_Call]:
    if "action" in step:
        yield _Call(where, step["action"], payload, may_be_undone)
    if may_be_undone and (undo := step.get("undo")):
        yield _Call(f"the undo of {where}", undo["action"], undo.get("payload", {}))
