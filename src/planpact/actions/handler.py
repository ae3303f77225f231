"""A user's function, with what is needed to call it here or in a worker process."""

import inspect
import typing
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from functools import partial
from typing import Any

from planpact.actions import conversion
from planpact.actions.context import StepContext
from planpact.actions.outcomes import Failure, Output, Traces
from planpact.documents.values import NotJson, Snapshot, TooLarge, describe_size, thaw
from planpact.exceptions import UsageError
from planpact.generated.errors import ErrorCode


class Handler:
    """`payload_type` is None where the payload stays a dict."""

    def __init__(
        self,
        function: Callable[..., Any],
        takes_step: bool,
        payload_type: Any,
        output_classes: tuple[type, ...],
    ) -> None:
        self.function = function
        self.takes_step = takes_step
        self.payload_type = payload_type
        self._output_classes = output_classes
        self._structure = None if payload_type is None else conversion.structurer(payload_type)
        self._lower = partial(conversion.lower, output_classes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Handler, (self.function, self.takes_step, self.payload_type, self._output_classes)

    def argument(self, payload: Mapping[str, Any]) -> Any:
        """A fresh copy of the payload, as the type that the function takes."""
        return self._structure(thaw(payload)) if self._structure else thaw(payload)

    def call(self, payload: Mapping[str, Any], step: StepContext | None) -> Any:
        if self.takes_step:
            return self.function(self.argument(payload), step)
        return self.function(self.argument(payload))

    def output(self, returned: object, max_bytes: int) -> Output | Failure:
        try:
            snapshot = Snapshot(returned, max_bytes, self._lower)
        except TooLarge:
            message = f"the output is larger than the limit of {describe_size(max_bytes)}"
            return Failure(ErrorCode.RESOURCE_EXHAUSTED, message, traces=Traces(effect=True))
        except NotJson as error:
            return invalid_output(error.path, error.reason)
        return Output(snapshot.value, snapshot.size_bytes)


def invalid_output(path: str, reason: str) -> Failure:
    message = f"the output is invalid at {path}" if path else "the output is invalid"
    return Failure(
        ErrorCode.INVALID_OUTPUT,
        f"{message}: {reason}",
        context={"path": path},
        traces=Traces(effect=True),
    )


def is_async(function: Callable[..., Any]) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


class Signature:
    """What a function's parameters say. `names` resolves annotations that are not module-level."""

    def __init__(self, function: Callable[..., Any], names: Mapping[str, Any]) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise UsageError("a handler returns its output; it cannot yield")
        self._signature = inspect.signature(function)
        parameters = list(self._signature.parameters.values())
        second = parameters[1] if len(parameters) > 1 else None
        self.takes_step = (
            second is not None
            and second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
            and (
                second.default is second.empty
                or second.name == "step"
                or "StepContext" in str(second.annotation)
            )
        )
        try:
            self._signature.bind(*[None] * (1 + self.takes_step))
        except TypeError:
            raise UsageError("a handler takes (payload) or (payload, step)") from None
        self._payload = parameters[0].annotation
        self._resolve = partial(resolve_annotation, function, dict(names))

    def payload_type(self) -> Any:
        return self._resolve(self._payload)

    def output_type(self) -> Any:
        declared = self._resolve(self._signature.return_annotation)
        promised = typing.get_origin(declared) in (Awaitable, Coroutine)
        return typing.get_args(declared)[-1] if promised else declared


def resolve_annotation(function: Any, names: dict[str, Any], annotation: Any) -> Any:
    """Each on its own, so that a name which exists only for type checkers harms no other."""
    if annotation is inspect.Parameter.empty:
        return Any

    def holder() -> None: ...

    holder.__annotations__ = {"value": annotation}
    defining = defining_function(function)
    module = getattr(inspect.getmodule(defining), "__dict__", {})
    return typing.get_type_hints(holder, getattr(defining, "__globals__", module), names)["value"]


def defining_function(function: Any) -> Any:
    """The function or object under any decorators and partials."""
    while isinstance(function := inspect.unwrap(function), partial):
        function = function.func
    return function
