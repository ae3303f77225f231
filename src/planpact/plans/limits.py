"""What the host allows, whatever a plan says."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from attrs import Attribute, field, fields_dict, frozen

from planpact.exceptions import UsageError

_LEAST = {"max_queued": 0, "max_depth": 0, "max_idle_workers": 0, "lease_ms": 1000}


def _whole(_: object, attribute: "Attribute[Any]", value: Any) -> None:
    least = _LEAST.get(attribute.name, 1)
    unlimited = value is None and attribute.default is None
    if not unlimited and (type(value) is not int or not least <= value < 2**63):
        raise UsageError(f"{attribute.name} is an integer from {least}, not {value!r}")


def _patterns(given: Iterable[str] | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    if isinstance(given, Iterable) and not isinstance(given, str):
        names = tuple(given)
        if all(isinstance(each, str) for each in names):
            return names
    raise UsageError(f"allowed_actions is a list of names, not {given!r}")


@frozen(kw_only=True)
class Limits:
    """A run that passes one is `RESOURCE_EXHAUSTED`. They hold for child plans too."""

    max_running: int = field(default=1024, validator=_whole)
    """Executions that run at once, and children of one execution. More wait."""
    max_queued: int = field(default=4096, validator=_whole)
    """Executions that wait for admission; more are refused."""
    max_steps: int = field(default=100_000, validator=_whole)
    """Steps and items in an execution and all of its descendants."""
    max_depth: int = field(default=8, validator=_whole)
    """Levels of child plans under the one that was submitted."""
    max_parallel: int = field(default=1024, validator=_whole)
    """Attempts in flight in an execution and all of its descendants."""
    max_attempts: int | None = field(default=None, validator=_whole)
    """Of one step or item."""
    max_timeout_ms: int | None = field(default=None, validator=_whole)
    """A plan's timeout."""
    max_output_bytes: int = field(default=8 * 2**20, validator=_whole)
    """One step's output."""
    max_result_bytes: int = field(default=128 * 2**20, validator=_whole)
    """The outputs and resolved templates of one execution together."""
    allowed_actions: tuple[str, ...] | None = field(default=None, converter=_patterns)
    """Names, or patterns such as `file.*`. None allows every registered action."""

    # These bound the executor itself, and fail no run.
    max_waiting_events: int = field(default=10_000, validator=_whole)
    """Of one listener or handle; past it, the oldest are dropped."""
    max_idle_workers: int = field(default=16, validator=_whole)
    """As many as a plan runs at once by default, or a fan-out would keep starting new ones."""
    max_kept_runs: int = field(default=1000, validator=_whole)
    max_kept_bytes: int = field(default=64 * 2**20, validator=_whole)
    """Finished runs, and their journals' size, in an executor with no store."""
    lease_ms: int = field(default=15_000, validator=_whole)
    """How long an owner that has stalled keeps its runs."""
    store_wait_ms: int = field(default=30_000, validator=_whole)
    """How long a write waits for those of other processes."""
    max_crashes: int = field(default=5, validator=_whole)
    """How many processes in a row may die with a run before workers set it aside."""

    def allows(self, action: str) -> bool:
        allowed = self.allowed_actions
        return allowed is None or any(fnmatchcase(action, each) for each in allowed)


def as_limits(given: Limits | Mapping[str, Any] | None) -> Limits:
    if isinstance(given, Limits):
        return given
    known = fields_dict(Limits)
    if unknown := [name for name in given or () if name not in known]:
        raise UsageError(f"there is no limit {unknown[0]!r}; the limits are {', '.join(known)}")
    return Limits(**given or {})
