"""Where a step is.

An *address* names a step within one execution. A step of the plan has its id. One that is made at
run time (an item, a round or a call) has the address of the step that made it, and its index
there: `each[2]`, or `each[2][0]`.

A *path* names a step within a run and its descendants. It is the addresses of the steps that it is
under, and then its own: `each[2]/refund`.
"""

import re

_ID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")

ROLLBACK = "(rollback)"
"""Stands for a rollback in a path. No step can have this id."""


def is_id(name: str) -> bool:
    """Whether it has the form of an execution's id, which no run's key has."""
    return _ID.fullmatch(name) is not None


def indexed(address: str, index: int) -> str:
    return f"{address}[{index}]"


def split(address: str) -> tuple[str, list[int]]:
    """The id of a step of the plan, and the indices that lead down from it."""
    name, *indices = address.split("[")
    return name, [int(each.removesuffix("]")) for each in indices]


def under(prefix: str, address: str) -> str:
    """How the paths start in the child execution of the step at `address`."""
    return f"{prefix}{address}/"
