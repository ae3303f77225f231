"""Running plans on Temporal. It needs the `temporal` extra."""

try:
    from planpact.temporal.client import TemporalExecutor, TemporalHandle
    from planpact.temporal.connecting import TemporalUnreachable
    from planpact.temporal.worker import serve
except ModuleNotFoundError as error:
    if error.name != "temporalio":
        raise
    _message = "planpact.temporal needs an extra: pip install 'planpact[temporal]'"
    raise ModuleNotFoundError(_message, name=error.name) from None

__all__ = ["TemporalExecutor", "TemporalHandle", "TemporalUnreachable", "serve"]
