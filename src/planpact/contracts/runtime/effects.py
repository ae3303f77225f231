"""What an effect is given besides its event."""

import inspect
import re
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Generic, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

from attrs import frozen

X = TypeVar("X", covariant=True)
E = TypeVar("E")

_Parameter = inspect.Parameter
_OF_METHODS: WeakKeyDictionary[FunctionType, _Parameter | None] = WeakKeyDictionary()
"""Reading a signature takes as long as a whole transition."""


@frozen
class EffectContext(Generic[X]):
    id: str
    """The instance's."""
    context: X
    """With all that was assigned before this effect. None in a flat machine."""
    idempotency_key: str
    """The same each time that this effect of this transition is tried, and never otherwise."""


Effect: TypeAlias = Callable[[E], object] | Callable[[E, EffectContext[X]], object]


def context_parameter(effect: Callable[..., object]) -> _Parameter | None:
    """Its second parameter, if that has no default or is annotated `EffectContext`."""
    if not (isinstance(effect, MethodType) and isinstance(effect.__func__, FunctionType)):
        return _find(effect)
    if effect.__func__ not in _OF_METHODS:
        _OF_METHODS[effect.__func__] = _find(effect)
    return _OF_METHODS[effect.__func__]


def _find(effect: Callable[..., object]) -> _Parameter | None:
    try:
        # A decorator that supplies an argument is called as it is written, not as what it wraps.
        parameters = [*inspect.signature(effect, follow_wrapped=False).parameters.values()]
        if any(each.kind is each.VAR_POSITIONAL for each in parameters[:2]):
            return _annotated([*inspect.signature(effect).parameters.values()][1:2])
    except ValueError:  # Some of Python's own functions have no signature.
        return None
    for second in parameters[1:2]:
        if second.default is second.empty and second.kind is not second.VAR_KEYWORD:
            return second
    return _annotated(parameters[1:2])


def _annotated(parameters: list[_Parameter]) -> _Parameter | None:
    """By its text, as an annotation may be a string, and may name what is not imported."""
    return next(
        (it for it in parameters if re.search(r"\bEffectContext\b", str(it.annotation))), None
    )
