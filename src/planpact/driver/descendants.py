"""Making a run's children and its rollback, anew or from their journals."""

from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from attrs import evolve

from planpact.driver.family import Lineage
from planpact.plans.admission import Submission, admit
from planpact.plans.context import ExecutionContext
from planpact.plans.copies import Application
from planpact.plans.limits import Limits
from planpact.recovery.history import Histories, History, descendants
from planpact.recovery.reviving import revive
from planpact.scheduler.board import Setting

if TYPE_CHECKING:
    from planpact.driver.execution import Execution

_INHERITED = ("user_id", "request_id", "correlation_context")


def admitted(
    parent: "Execution", plan: Any, inputs: Any, execution_id: str, limits: Limits
) -> Submission:
    family, of = parent.lineage.family, parent.submission
    context = evolve(
        ExecutionContext.new(
            plan, environment=of.environment, inputs=inputs, secrets=of.secrets.values or None
        ),
        execution_id=execution_id,
        parent_execution_id=of.execution_id,
        **{name: of.recorded["context"].get(name) for name in _INHERITED},
    )
    depth = parent.lineage.depth + 1
    return admit(
        Application.of(plan, context), family.host.actions, limits, family.clock.now(), depth
    )


def revived(parent: "Execution", history: History, limits: Limits | None = None) -> Submission:
    host, of = parent.lineage.family.host, parent.submission
    return revive(history, host.actions, limits or host.limits, of.environment, of.secrets)


def descendant(
    parent: "Execution",
    submission: Submission,
    setting: Setting,
    on_blocked: Callable[[bool], None],
    limit_at: Callable[[], float],
) -> "Execution":
    family = parent.lineage.family
    whole = setting._replace(
        allowance=family.allowance,
        parent_ledger=parent.scheduler.board.ledger,
        spent=spent_by(submission.execution_id, family.histories),
    )
    return type(parent)(
        submission, Lineage(family, whole, on_blocked, parent.lineage.depth + 1, limit_at)
    )


def spent_by(execution_id: str, histories: Histories) -> Decimal:
    """Under earlier owners, with its descendants."""
    if (history := histories.get(execution_id)) is None:
        return Decimal(0)
    return sum((each.cost for each in descendants(history, histories)), history.cost)
