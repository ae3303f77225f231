"""Why an expression cannot be read, or has no value."""


class ExpressionError(ValueError):
    def __init__(self, reason: str, suggestion: str | None = None) -> None:
        super().__init__(f"{reason}. {suggestion}" if suggestion else reason)
        self.reason = reason
        self.suggestion = suggestion


class Missing(ExpressionError):
    """A path leads to nothing. This is the one error that `default` catches."""
