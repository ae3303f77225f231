"""What the catalogue answers with."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import asdict, field, frozen

from planpact.documents.values import thaw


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
