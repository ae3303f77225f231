"""Generated classes, and the JSON documents that they stand for."""

from collections.abc import Collection, Mapping
from enum import Enum
from functools import lru_cache
from importlib import import_module
from io import BytesIO
from typing import Any, ClassVar, Final, Literal, Self, cast

import attrs

from planpact.documents.problems import Problem, quote
from planpact.documents.values import NotJson, Snapshot, thaw
from planpact.exceptions import InvalidDocument, UsageError

INVALID_VALUE = "INVALID_VALUE"


class Absent(Enum):
    """An optional field that was left out, where None would mean null."""

    ABSENT = 0

    def __bool__(self) -> Literal[False]:
        return False

    def __repr__(self) -> str:
        return "ABSENT"


ABSENT: Final = Absent.ABSENT


class Model:
    """The base of generated classes. Constructors do not validate."""

    __slots__ = ()
    SCHEMA: ClassVar[str]
    """The key of its schema, if it stands for one."""
    _additional: ClassVar[str] = ""
    """The name of its field for the properties that have none of their own, if it has one."""
    _tags: ClassVar[tuple[tuple[str, Any], ...]] = ()
    """Each property and value by which a discriminator names it."""

    @classmethod
    def from_json(cls, data: Mapping[str, Any] | str | bytes) -> Self:
        """From JSON data or text. Raises InvalidDocument unless that fits the schema."""
        contract = import_module("..contract", _module_of(cls)).CONTRACT
        return cast(Self, contract.model(cls, _json_copy(parsed(data))))

    def to_json(self) -> dict[str, Any]:
        """A copy as plain JSON data, under the contract's keys. It is not validated."""
        return cast(dict[str, Any], _json_copy(self))


class MachineEvent(Model):
    """The base of generated events, whose fields are the payload's and the facts."""

    __slots__ = ()
    NAME: ClassVar[str]

    @classmethod
    def from_json(cls, data: Mapping[str, Any] | str | bytes) -> Self:
        """From its payload's fields and its facts. Raises InvalidDocument unless they fit."""
        return cast(Self, import_module(_module_of(cls)).MACHINE.event(cls.NAME, parsed(data)))


def _module_of(cls: type[Model]) -> str:
    """That of the generated class that it is, or extends."""
    bases = Model, MachineEvent
    made = [each for each in cls.__mro__ if issubclass(each, Model) and each not in bases]
    return made[-1].__module__


def parsed(data: object) -> object:
    if not isinstance(data, str | bytes):
        return data
    from planpact.documents.reading import read_stream

    text = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    return read_stream(BytesIO(text), "<text>.json").value


def _json_copy(value: object) -> Any:
    try:
        return thaw(Snapshot(value, lower=members).value)
    except NotJson as error:
        raise InvalidDocument([Problem(INVALID_VALUE, error.path, error.reason)]) from None


def additional_name(fields: Collection[str]) -> str:
    """For the field that holds an object's other properties."""
    name = "additional_properties"
    while name in fields:
        name += "_"
    return name


def additional_members(model: Model) -> dict[str, Any]:
    """The properties that have no field of their own."""
    others: dict[str, Any] = getattr(model, model._additional)
    kind: Any = type(model)
    for name, key, _ in layout(kind):
        if key in others:
            raise UsageError(
                f"{kind.__name__}: give {quote(key)} as {name}, not in {model._additional}"
            )
    return others


@lru_cache(maxsize=4096)
def layout(cls: Any) -> list[tuple[str, str, bool]]:
    """Each field's name, its key in the document, and whether None stands for its absence."""
    return [
        (field.name, field.metadata.get("key", field.name), "omit" in field.metadata)
        for field in attrs.fields(cls)
        if "internal" not in field.metadata and "additional" not in field.metadata
    ]


def members(model: object) -> Any:
    """A generated class's fields under the contract's keys; NotImplemented for anything else."""
    if not isinstance(model, Model):
        return NotImplemented
    kind: Any = type(model)
    found = {
        key: value
        for name, key, omit in layout(kind)
        if (value := getattr(model, name)) is not ABSENT and (value is not None or not omit)
    }
    return found | additional_members(model) if kind._additional else found


def to_document(value: Any) -> Any:
    """`value` with its generated classes as dicts. Read-only parts are shared, not walked."""
    if isinstance(value, Model):
        value = members(value)
    if type(value) is dict:
        return {key: to_document(member) for key, member in value.items()}
    return [to_document(item) for item in value] if type(value) is list else value
