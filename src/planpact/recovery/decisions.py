"""What a person decides. It is stored at once, and takes effect when the run's owner reads it."""

from typing import Any, Literal, NamedTuple

Verdict = Literal["approve", "reject", "output", "retry", "fail", "cancel"]


class Decision(NamedTuple):
    execution_id: str
    step: str
    """Empty for a cancel."""
    wait: str
    attempt: int
    verdict: Verdict
    at: int
    by: str | None = None
    reason: str | None = None
    payload_digest: str | None = None
    output: Any = None

    @property
    def question(self) -> tuple[str, str, str, int]:
        """Each has one answer: the first."""
        return self[:4]
