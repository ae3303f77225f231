"""What listeners are told."""

from contextvars import Context
from typing import NamedTuple

from attrs import field, frozen

from planpact.generated.models import ExecutionError
from planpact.plans.result import PlanResult

LEFT = "execution_left"


class Origin(NamedTuple):
    """Of one owner's part in a run, for tracing."""

    began_at: int
    variables: Context | None
    """Its caller's."""

    def __reduce__(self) -> tuple[object, ...]:
        return Origin, (self.began_at, None)


@frozen(kw_only=True)
class Event:
    name: str
    """`plan_execution_OUTCOME`, `step_started`, `step_retrying`, `step_waiting`, `step_in_doubt`,
    `step_STATUS` or `execution_left`."""
    execution_id: str
    plan_id: str
    at: int
    plan_name: str | None = None
    step_id: str | None = None
    """For an item, its address: `ID[3]`."""
    action: str | None = None
    attempt: int | None = None
    error: ExecutionError | None = None
    wait_ms: int | None = None
    """Of `step_retrying`."""
    result: PlanResult | None = None
    """Of a `plan_execution_` event."""
    parent_execution_id: str | None = None
    _origin: Origin | None = field(default=None, eq=False, repr=False)


def origin_of(event: Event) -> Origin:
    return event._origin or Origin(event.at, None)
