"""Whether code written against the old generated classes can use the new ones."""

import re
from collections.abc import Iterator

from planpact.contracts.codegen import source
from planpact.contracts.codegen.models import Models
from planpact.contracts.codegen.types import is_enum
from planpact.contracts.diffing.changes import Change
from planpact.contracts.diffing.machines import added_and_removed
from planpact.contracts.model import Contract
from planpact.contracts.runtime.definition import WHOLE_PAYLOAD

_Shapes = dict[str, dict[str, str]]
"""Each class's fields in order, with their annotations; or an enum's members."""


def class_changes(old: Contract, new: Contract) -> Iterator[Change]:
    (models, events), (new_models, new_events) = _shapes(old), _shapes(new)
    for verdict, message in added_and_removed("generated class", models, new_models):
        yield Change(verdict, "contract", message)
    if old.positional_fields and not new.positional_fields:
        yield Change("breaking", "contract", "its classes are no longer built by position")
    containers = {"dict", *models}
    for name, fields in (models | events).items():
        now = (new_models | new_events).get(name, fields)
        for key, annotation in fields.items():
            if key not in now:
                yield Change("breaking", f"class {name}", f"it no longer has {key}")
            elif (_names(annotation) - _names(now[key])) & containers:
                yield Change("breaking", f"class {name}", f"{key} is {now[key]}, not {annotation}")
        by_position = old.positional_fields and name in models and any(fields.values())
        if by_position and list(now)[: len(fields)] != list(fields):
            yield Change("breaking", f"class {name}", "its fields are in another order")


def _names(annotation: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub(r"Literal\[.*?\]", "", annotation)))


def _shapes(contract: Contract) -> tuple[_Shapes, _Shapes]:
    """Of the models, and of the events."""
    models = Models(contract, [])
    types = models.types

    def fields(at: str) -> dict[str, str]:
        if is_enum(types.schema(at)):
            return dict.fromkeys(types.schema(at)["enum"], "")
        return {each.key: each.annotation for each in models.fields(at, source.Namespace([]))}

    events = {}
    for name, machine in contract.machines.items():
        for event in machine.events.values():
            at = types.followed(f"#/$defs/{event.payload}")
            whole = (
                {WHOLE_PAYLOAD: types.annotation(at, "")} if types.is_whole_payload(event) else None
            )
            events[f"{name}.{source.pascal_case(event.name)}"] = whole or fields(at)
    return {name: fields(at) for at, name in types.classes.items()}, events
