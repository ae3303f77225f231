"""Making the contract's errors."""

from collections.abc import Mapping
from typing import Any

from planpact.documents.problems import shorten
from planpact.documents.values import freeze, valid_text
from planpact.generated.errors import RULES
from planpact.generated.models import ErrorSeverity, ExecutionError

MAX_MESSAGE_LENGTH = 1000


def error_from(document: Mapping[str, Any]) -> ExecutionError:
    """Of a stored one."""
    parts = {
        "severity": ErrorSeverity(document["severity"]),
        "cause": document["cause"] and error_from(document["cause"]),
        "context": freeze(document["context"]),
    }
    return ExecutionError(**{**document, **parts})


def make_error(
    code: str,
    message: str,
    *,
    step_id: str | None = None,
    severity: str | None = None,
    cause: ExecutionError | None = None,
    context: Mapping[str, Any] | None = None,
) -> ExecutionError:
    """An error that fits its schema. With no `severity`, it is the registry's for the code."""
    level = ErrorSeverity(severity or RULES[code].severity)
    return ExecutionError(
        error_code=str(code),
        message=shorten(valid_text(message[: MAX_MESSAGE_LENGTH + 1]), MAX_MESSAGE_LENGTH),
        step_id=step_id,
        severity=level,
        recoverable=level is not ErrorSeverity.FATAL,
        cause=cause,
        context=freeze(dict(context or {})),
    )
