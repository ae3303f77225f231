"""Generated classes, and the JSON documents that they stand for."""

from enum import Enum
from functools import lru_cache
from typing import Any, ClassVar, Final, Literal

import attrs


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


class MachineEvent(Model):
    """The base of generated events, whose fields are the payload's and the facts."""

    __slots__ = ()
    NAME: ClassVar[str]


@lru_cache(maxsize=4096)
def layout(cls: Any) -> list[tuple[str, str, bool]]:
    """Each field's name, its key in the document, and whether None stands for its absence."""
    return [
        (field.name, field.metadata.get("key", field.name), "omit" in field.metadata)
        for field in attrs.fields(cls)
        if "internal" not in field.metadata
    ]


def members(model: object) -> Any:
    """A generated class's fields under the contract's keys; NotImplemented for anything else."""
    if not isinstance(model, Model):
        return NotImplemented
    kind: Any = type(model)
    return {
        key: value
        for name, key, omit in layout(kind)
        if (value := getattr(model, name)) is not ABSENT and (value is not None or not omit)
    }


def to_document(value: Any) -> Any:
    """`value` with its generated classes as dicts. Read-only parts are shared, not walked."""
    if isinstance(value, Model):
        value = members(value)
    if type(value) is dict:
        return {key: to_document(member) for key, member in value.items()}
    return [to_document(item) for item in value] if type(value) is list else value
