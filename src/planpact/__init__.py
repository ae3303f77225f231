"""Contract-first state machines, and a plan executor generated from one."""

# Names load on first use: the command line starts quickly, and the generator runs even when the
# code that it generated is broken.
from typing import TYPE_CHECKING

from planpact.lazy_names import lazy_getattr

if TYPE_CHECKING:
    from planpact.actions.context import StepContext
    from planpact.actions.errors import StepError
    from planpact.actions.plugins import installed_actions
    from planpact.actions.registry import Actions
    from planpact.documents.problems import Problem
    from planpact.driver.events import Event
    from planpact.driver.handle import ExecutionHandle
    from planpact.exceptions import (
        DuplicateExecution,
        ExecutionOwned,
        ExecutionWaiting,
        InvalidDocument,
        InvalidPlan,
        PlanpactError,
        StoreError,
        UsageError,
    )
    from planpact.executor import PlanExecutor
    from planpact.generated.errors import ErrorCode
    from planpact.generated.models import (
        ErrorSeverity,
        ExecutionError,
        Outcome,
        Plan,
        PlanStep,
        RetryPolicy,
    )
    from planpact.plans.context import ExecutionContext
    from planpact.plans.limits import Limits
    from planpact.plans.loading import load_plan
    from planpact.plans.result import ItemResult, PlanResult, StepResult
    from planpact.plans.validator import PlanValidator
    from planpact.recovery.status import ExecutionStatus, Wait

__all__ = [
    "Actions",
    "DuplicateExecution",
    "ErrorCode",
    "ErrorSeverity",
    "Event",
    "ExecutionContext",
    "ExecutionError",
    "ExecutionHandle",
    "ExecutionOwned",
    "ExecutionStatus",
    "ExecutionWaiting",
    "InvalidDocument",
    "InvalidPlan",
    "ItemResult",
    "Limits",
    "Outcome",
    "Plan",
    "PlanExecutor",
    "PlanResult",
    "PlanStep",
    "PlanValidator",
    "PlanpactError",
    "Problem",
    "RetryPolicy",
    "StepContext",
    "StepError",
    "StepResult",
    "StoreError",
    "UsageError",
    "Wait",
    "installed_actions",
    "load_plan",
]

_HOMES = {
    "Actions": "actions.registry",
    "DuplicateExecution": "exceptions",
    "ErrorCode": "generated.errors",
    "ErrorSeverity": "generated.models",
    "Event": "driver.events",
    "ExecutionContext": "plans.context",
    "ExecutionError": "generated.models",
    "ExecutionHandle": "driver.handle",
    "ExecutionOwned": "exceptions",
    "ExecutionStatus": "recovery.status",
    "ExecutionWaiting": "exceptions",
    "InvalidDocument": "exceptions",
    "InvalidPlan": "exceptions",
    "ItemResult": "plans.result",
    "Limits": "plans.limits",
    "Outcome": "generated.models",
    "Plan": "generated.models",
    "PlanExecutor": "executor",
    "PlanResult": "plans.result",
    "PlanStep": "generated.models",
    "PlanValidator": "plans.validator",
    "PlanpactError": "exceptions",
    "Problem": "documents.problems",
    "RetryPolicy": "generated.models",
    "StepContext": "actions.context",
    "StepError": "actions.errors",
    "StepResult": "plans.result",
    "StoreError": "exceptions",
    "UsageError": "exceptions",
    "Wait": "recovery.status",
    "installed_actions": "actions.plugins",
    "load_plan": "plans.loading",
}

if not TYPE_CHECKING:  # Type checkers should refuse a misspelt name, not accept it as Any.
    __getattr__ = lazy_getattr(__name__, _HOMES)
    __dir__ = __all__.copy
