"""Whether code written against the old generated classes can use the new ones."""

import re
from collections.abc import Iterator

from planpact.contracts.codegen import source
from planpact.contracts.codegen.models import Models
from planpact.contracts.diffing.changes import Change
from planpact.contracts.diffing.machines import added_and_removed
from planpact.contracts.model import Contract
from planpact.contracts.runtime.definition import WHOLE_PAYLOAD

_Shapes = dict[str, dict[str, tuple[str, str]]]
"""Each class's fields in order, with their names and annotations; or an enum's members."""

_ADDITIONAL = "its additional properties"


def class_changes(old: Contract, new: Contract) -> Iterator[Change]:
    (models, events), (new_models, new_events) = _shapes(old), _shapes(new)
    enums = [name for name, fields in new_models.items() if ("", "") in fields.values()]
    for verdict, message in added_and_removed("generated class", models, new_models):
        yield Change(verdict, "contract", message)
    if old.positional_fields and not new.positional_fields:
        yield Change("breaking", "contract", "its classes are no longer built by position")
    containers, classes = {"dict", *models}, {*new_models} - {*enums}
    for name, fields in (models | events).items():
        now = (new_models | new_events).get(name, fields)
        for key, (field, annotation) in fields.items():
            if key not in now:
                yield Change("breaking", f"class {name}", f"it no longer has {key}")
                continue
            new_field, new_annotation = now[key]
            before, after = _names(annotation), _names(new_annotation)
            # Where there was JSON data, of any type, there is now an instance of a class.
            is_now_built = (after - before) & classes and before & {"Any", "dict"}
            if (before - after) & containers or is_now_built:
                message = f"{key} is {new_annotation}, not {annotation}"
                yield Change("breaking", f"class {name}", message)
            if field != new_field:
                yield Change("breaking", f"class {name}", f"{field} is renamed {new_field}")
        if _ADDITIONAL in now.keys() - fields.keys():
            yield Change("compatible", f"class {name}", f"it gains {now[_ADDITIONAL][0]}")
        order = [key for key, (field, _) in fields.items() if field and key != _ADDITIONAL]
        if old.positional_fields and name in models and list(now)[: len(order)] != order:
            yield Change("breaking", f"class {name}", "its fields are in another order")


def _names(annotation: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub(r"Literal\[.*?\]", "", annotation)))


def _shapes(contract: Contract) -> tuple[_Shapes, _Shapes]:
    """Of the models, and of the events and contexts."""
    models = Models(contract, [])
    types = models.types

    def fields(at: str) -> dict[str, tuple[str, str]]:
        if values := types.enum_values(at):
            return dict.fromkeys(values, ("", ""))
        return {
            _ADDITIONAL if each.key is None else each.key: (each.name, each.annotation)
            for each in models.fields(at, source.Namespace([]))
        }

    events = {}
    for name, machine in contract.machines.items():
        for event in machine.events.values():
            at = types.followed(f"#/$defs/{event.payload}")
            whole = {WHOLE_PAYLOAD: (WHOLE_PAYLOAD, types.annotation(at, ""))}
            shape = whole if types.is_whole_payload(event) else fields(at)
            events[f"{name}.{source.pascal_case(event.name)}"] = shape
        if machine.context:
            events[f"{name}.Context"] = {
                key: (source.snake_case(key), types.annotation(f"#/$defs/{each.schema}", ""))
                for key, each in machine.context.items()
            }
    return {name: fields(at) for at, name in types.classes.items()}, events
