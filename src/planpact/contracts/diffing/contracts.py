"""Comparing two whole contracts."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote as url_quote

from planpact.contracts.codegen.types import Types
from planpact.contracts.diffing.changes import VERDICTS, Change
from planpact.contracts.diffing.charts import chart_changes
from planpact.contracts.diffing.classes import class_changes
from planpact.contracts.diffing.machines import added_and_removed, machine_changes
from planpact.contracts.inclusion import Inclusion, Side
from planpact.contracts.model import Contract, Event


def diff_contracts(old: Contract, new: Contract) -> list[Change]:
    """What changed, the breaking changes first.

    A change is compatible if whatever was written against `old` keeps working under `new`: its
    documents, its series of events, its effect handlers and its use of the generated names.
    """
    changes = [*_in_names(old, new), *class_changes(old, new), *_in_schemas(old, new)]
    for name, machine in old.machines.items():
        if other := new.machines.get(name):
            is_flat = not machine.is_chart and not other.is_chart
            changes += machine_changes(machine, other) if is_flat else chart_changes(old, new, name)
    if not changes and old.digest != new.digest:
        changes.append(Change("compatible", "contract", "it is rewritten, and behaves the same"))
    return sorted(dict.fromkeys(changes), key=lambda each: VERDICTS.index(each.verdict))


def _in_names(old: Contract, new: Contract) -> Iterator[Change]:
    if old.name != new.name:
        yield Change("breaking", "contract", f"it is renamed {new.name}, so saves do not restore")
    if old.version != new.version:
        yield Change("compatible", "contract", f"the version is {new.version}, not {old.version}")
    found = [
        *added_and_removed("machine", old.machines, new.machines),
        *added_and_removed("schema", _documents(old), _documents(new)),
        *added_and_removed("error code", old.errors, new.errors),
    ]
    yield from (Change(verdict, "contract", message) for verdict, message in found)
    for code, rule in old.errors.items():
        for aspect in "severity", "severity_if_listed", "retryable":
            before, after = getattr(rule, aspect), getattr(new.errors.get(code, rule), aspect)
            if before != after:
                yield Change("breaking", f"error {code}", f"{aspect} is {after}, not {before}")


def _documents(contract: Contract) -> list[str]:
    return [key for key in contract.definitions if ":" not in key]


def _in_schemas(old: Contract, new: Contract) -> Iterator[Change]:
    sides = Side(old.definitions), Side(new.definitions)
    for key in _documents(old):
        if key in new.definitions:
            emitted = isinstance(root := old.definitions[key], Mapping) and root.get("readOnly")
            reference = {"$ref": f"#/$defs/{key}"}
            yield from _in_schema(f"schema {key}", sides, reference, reference, bool(emitted))
    for name, machine in old.machines.items():
        for event in machine.events.values() if name in new.machines else ():
            if other := new.machines[name].events.get(event.name):
                subject = f"payload of {name} {event.name}"
                yield from _in_schema(subject, sides, _payload(event), _payload(other), False)
        for each in machine.context.values():
            if each.schema in new.definitions:
                held = {"$ref": f"#/$defs/{each.schema}"}
                yield from _in_schema(f"context of {name} {each.name}", sides, held, held, False)
    yield from _in_other_classes(old, new, sides)


def _in_other_classes(old: Contract, new: Contract, sides: tuple[Side, Side]) -> Iterator[Change]:
    """Those that no file or payload leads to, such as spare components. `from_json` reads them."""
    reached = sides[0].reached_from([f"#/$defs/{key}" for key in old.definitions])
    places = {name: at for at, name in Types(new, []).classes.items()}
    for at, name in Types(old, []).classes.items():
        if name in places and at not in reached:
            before, after = ({"$ref": url_quote(it, safe="#/$:")} for it in (at, places[name]))
            yield from _in_schema(f"class {name}", sides, before, after, False)


def _payload(event: Event) -> dict[str, Any]:
    empty = {"type": "object", "additionalProperties": False}
    return {"$ref": f"#/$defs/{event.payload}"} if event.payload else empty


def _in_schema(
    subject: str, sides: tuple[Side, Side], old: Any, new: Any, emitted: bool
) -> Iterator[Change]:
    """What is sent must stay allowed. What is emitted must stay what readers expect."""
    lost = list(Inclusion(*sides, ("before", "now")).differences(old, new))
    gained = list(Inclusion(*sides[::-1], ("now", "before")).differences(new, old))
    harmful, harmless = (gained, lost) if emitted else (lost, gained)
    for each in harmful:
        yield Change(each.verdict, f"{subject} {each.path}".strip(), each.message)
    for each in harmless:
        if all(each.path != other.path for other in harmful):
            message = each.message if each.verdict == "breaking" else "it is changed, harmlessly"
            yield Change("compatible", f"{subject} {each.path}".strip(), message)
