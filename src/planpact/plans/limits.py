"""What the host allows, whatever a plan says."""

from typing import Any

from attrs import Attribute, field, frozen

from planpact.exceptions import UsageError


def _whole(_: object, attribute: "Attribute[int]", value: Any) -> None:
    least = 0 if attribute.name == "max_queued" else 1
    if type(value) is not int or value < least:
        raise UsageError(f"{attribute.name} is an integer from {least}, not {value!r}")


@frozen(kw_only=True)
class Limits:
    """Passing any of these is `RESOURCE_EXHAUSTED`."""

    max_running: int = field(default=1024, validator=_whole)
    """Executions that run at once; more wait in the admission queue."""
    max_queued: int = field(default=4096, validator=_whole)
    """Executions that wait; more are refused."""
    max_steps: int = field(default=100_000, validator=_whole)
    """Steps in a plan. Version 1 itself allows 1024."""
    max_output_bytes: int = field(default=8 * 2**20, validator=_whole)
    """One step's output."""
    max_result_bytes: int = field(default=128 * 2**20, validator=_whole)
    """The outputs of one execution together."""
