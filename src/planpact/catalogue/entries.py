"""What the catalogue answers with."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from attrs import asdict, field, frozen

from planpact.documents.values import thaw

Missed = Literal["latest", "all", "skip"]
Overlap = Literal["allow", "skip", "wait"]


@frozen(kw_only=True)
class SavedPlan:
    """One revision."""

    name: str
    revision: int
    """From 1."""
    state: str
    """Of the name, and so of all its revisions."""
    saved_at: int
    note: str | None
    plan: Mapping[str, Any] = field(repr=False)
    """Read-only."""
    outcomes: Mapping[str, int]
    """How many of its runs ended in `success`, `partial` and `failure`, or are `unfinished`."""
    last_run_at: int | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self, recurse=False) | {
            "plan": thaw(self.plan),
            "outcomes": {**self.outcomes},
        }


@frozen(kw_only=True)
class Schedule:
    """Times are in Unix milliseconds."""

    schedule_id: str
    name: str
    """Of its plan."""
    cron: str
    timezone: str
    inputs: Mapping[str, Any]
    """Read-only."""
    missed: str
    overlap: str
    next_at: int
    """It is in the past while no worker serves the store, or it waits for its last run."""
    last_at: int | None
    """The latest time that was given a run."""
    last_execution_id: str | None
    problem: str | None
    """Why it starts no runs."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self, recurse=False) | {"inputs": thaw(self.inputs)}


@frozen(kw_only=True)
class Duplicates:
    names: Sequence[str]
    identical: bool
    """They differ only in names, notes and layout. If not, they share only their structure."""


@frozen(kw_only=True)
class PrunedRun:
    execution_id: str
    name: str | None
    status: str
    completed_at: int
    journals: int
    """With those of its children and its rollback."""
