"""The context of an execution."""

import uuid
from collections.abc import Mapping
from typing import Any, Self, cast

from attrs import fields, frozen

from planpact.generated import models
from planpact.timekeeping import TIME

DEFAULT_TIMEOUT_MS = cast(int, fields(models.Plan).timeout_ms.default)
DEADLINE_SLACK_MS = 60_000
_MAX_TIME = 2**53 - 1


@frozen
class ExecutionContext(models.ExecutionContext):
    """Who runs a plan, by when, and with what."""

    @classmethod
    def new(
        cls,
        plan: models.Plan | Mapping[str, Any],
        *,
        environment: Mapping[str, Any] | None = None,
        inputs: Mapping[str, Any] | None = None,
        secrets: Mapping[str, str] | None = None,
        user_id: str | None = None,
    ) -> Self:
        """A context with a new id. For version 1, its deadline is a minute after the timeout."""
        timeout_ms = field_of(plan, "timeout_ms")
        if not isinstance(timeout_ms, int | float) or not 0 < timeout_ms <= _MAX_TIME:
            # Absent; or malformed, which admission reports.
            timeout_ms = DEFAULT_TIMEOUT_MS
        now = int(TIME.get().wall() * 1000)
        deadline_ms = min(now + int(timeout_ms) + DEADLINE_SLACK_MS, _MAX_TIME)
        given: Any = {
            "environment": {} if environment is None else environment,
            "inputs": inputs,
            "secrets": secrets,
        }
        return cls(
            plan=plan,  # type: ignore[arg-type]
            execution_id=str(uuid.uuid4()),
            started_at=now,
            deadline_ms=None if field_of(plan, "version") == 2 else deadline_ms,
            user_id=user_id,
            **given,
        )


def field_of(document: object, name: str) -> Any:
    """A field of a mapping or of a model, neither yet checked; None if it has none."""
    return document.get(name) if isinstance(document, Mapping) else getattr(document, name, None)
