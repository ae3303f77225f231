"""Every problem that a plan has on one host, with no context and nothing run."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from attrs import evolve

from planpact.actions.declaration import EXECUTE_PLAN
from planpact.documents.problems import Problem
from planpact.exceptions import InvalidDocument
from planpact.expressions.templates import OPENING
from planpact.plans.checks import PlanCheck, Registered
from planpact.plans.files import NotAvailable, PlanFiles
from planpact.plans.limits import Limits

CHILD_PLAN = "CHILD_PLAN"
_MAX_FILES = 100


def validate(
    check: PlanCheck, actions: Registered, limits: Limits, files: PlanFiles
) -> list[Problem]:
    """The errors, in the order of admission; then the warnings."""
    return [*_errors(check, actions, limits), *warnings(check, actions, limits, files)]


def warnings(
    check: PlanCheck, actions: Registered, limits: Limits, files: PlanFiles
) -> Iterator[Problem]:
    yield from _own_warnings(check, actions)
    yield from _of_children_by_path(check, actions, limits, files)


def _own_warnings(check: PlanCheck, actions: Registered) -> Iterator[Problem]:
    yield from check.data_flow(actions, "warn")
    yield from check.value_warnings(actions)
    yield from check.traps(actions)


def _errors(check: PlanCheck, actions: Registered, limits: Limits) -> Iterator[Problem]:
    yield from check.shape()
    yield from check.dependencies()
    yield from check.unknown_actions(actions)
    yield from check.payloads(actions)
    yield from check.data_flow(actions)
    yield from check.host_limits(limits)


def _of_children_by_path(
    check: PlanCheck, actions: Registered, limits: Limits, files: PlanFiles
) -> Iterator[Problem]:
    """Only warnings: a file is read at its step's turn, and an earlier step may write it."""
    waiting = {name: at for at, name in reversed(list(_paths(check)))}
    queue, read = list(waiting), {}
    for name in islice(queue, _MAX_FILES):
        try:
            document = files.read(name)
            child = read[name] = PlanCheck(document.value, limits.max_steps)
            found = document.locate(_errors(child, actions, limits))
            found = found or [*document.locate(_own_warnings(child, actions)), *document.warnings]
            for _, other in _paths(child):
                queue += [] if other in waiting else [other]
                waiting.setdefault(other, waiting[name])
        except NotAvailable as error:
            found = [Problem(error.code, "", str(error))]
        except InvalidDocument as error:
            found = error.problems
        for each in found:
            said = evolve(each, severity="error", suggestion=None)
            code, message = CHILD_PLAN, f"as it is now, this child plan fails: {said}"
            if each.severity == "warn":
                code, message = each.code, f"in this child plan: {said}"
            yield Problem(code, waiting[name], message, "warn", each.suggestion)
    for at, plan, _ in check.family() if read else ():
        for index, step in plan.steps.items() if plan.is_sound else ():
            if child_file := read.get(_path_in(step) or ""):
                found = plan.input_warnings(index, child_file)
                yield from (evolve(each, path=at + plan.as_written(each.path)) for each in found)


def _paths(check: PlanCheck) -> Iterator[tuple[str, str]]:
    for at, plan, _ in check.family():
        for index, step in plan.steps.items() if plan.is_sound else ():
            if (name := _path_in(step)) is not None:
                yield at + plan.as_written(f"/steps/{index}/payload/plan"), name


def _path_in(step: Mapping[str, Any]) -> str | None:
    name = step.get("payload", {}).get("plan") if step.get("action") == EXECUTE_PLAN.name else None
    return name if isinstance(name, str) and OPENING not in name else None
