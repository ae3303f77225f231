"""Every problem that a plan has on one host, with no context and nothing run."""

from collections.abc import Iterator
from itertools import islice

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
    yield from check.data_flow(actions, "warn")
    yield from check.traps(actions)
    yield from _of_children_by_path(check, actions, limits, files)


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
    queue = list(waiting)
    for name in islice(queue, _MAX_FILES):
        try:
            document = files.read(name)
            child = PlanCheck(document.value, limits.max_steps)
            found = document.locate(_errors(child, actions, limits))
            for _, other in _paths(child):
                queue += [] if other in waiting else [other]
                waiting.setdefault(other, waiting[name])
        except NotAvailable as error:
            found = [Problem(error.code, "", str(error))]
        except InvalidDocument as error:
            found = error.problems
        for each in found:
            message = f"as it is now, this child plan fails: {evolve(each, suggestion=None)}"
            yield Problem(CHILD_PLAN, waiting[name], message, "warn", each.suggestion)


def _paths(check: PlanCheck) -> Iterator[tuple[str, str]]:
    for at, plan, _ in check.family():
        for index, step in enumerate(plan.plan.steps if plan.plan else ()):
            name = step.payload.get("plan") if step.action == EXECUTE_PLAN.name else None
            if isinstance(name, str) and OPENING not in name:
                yield f"{at}/steps/{index}/payload/plan", name
