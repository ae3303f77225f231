"""The objects in a value, each with the schema that describes it; and their unknown keys."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from planpact.documents.problems import Problem, Speller, pointer, quote
from planpact.documents.schemas import MAX_PROBLEMS, Schema
from planpact.documents.subschemas import subschema_at, walk
from planpact.expressions.inference import UNKNOWN_FIELD
from planpact.forking import cached_property

JsonPath = tuple[str | int, ...]
SEES_ALL_KEYS = "unevaluatedProperties"
"""Set to true, this keyword refuses nothing. It marks a value that a validator reads as it came."""


class UnknownKey(NamedTuple):
    place: JsonPath
    absent: list[str]
    """The fields of its object that were not given, one of which may have been meant."""
    is_welcome: bool
    """Whether the schema says outright that other keys are allowed."""


class Keys:
    """Follows a value through a schema. Of alternatives, it takes the one that comes closest."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self._alone: dict[int, Schema] = {}

    def unknown_in(self, value: Any) -> Iterator[UnknownKey]:
        seen_whole: set[JsonPath] = set()
        for place, schema, found in self._parts_of(value):
            if schema.get(SEES_ALL_KEYS) is True or (place and place[:-1] in seen_whole):
                seen_whole.add(place)
            if not isinstance(found, dict):
                continue
            if unknown := _unknown(schema, found) if has_room(schema) else ():
                absent = [name for name in schema["properties"] if name not in found]
                is_welcome = schema.get("additionalProperties") is True or place in seen_whole
                yield from (UnknownKey((*place, key), absent, is_welcome) for key in unknown)

    def warnings(self, value: Any, at: str, *, are_dropped: bool) -> Iterator[Problem]:
        """Of each key that a class will drop, and each that looks like a slip for another."""
        speller = Speller()
        for place, absent, is_welcome in islice(self.unknown_in(value), MAX_PROBLEMS):
            advice = speller.did_you_mean(key := str(place[-1]), absent)
            if are_dropped and not is_welcome:
                message = f"unknown field {quote(key)}, which will be ignored"
                advice = advice or "Remove it, or add the field to the handler's class."
            elif advice:
                message = f"the field {quote(key)} is not in the schema"
            else:
                continue
            yield Problem(UNKNOWN_FIELD, at + pointer(place), message, "warn", advice)

    def objects_in(self, value: Any) -> Iterator[tuple[JsonPath, dict[str, Any], Any]]:
        """Each with its place and its schema, outermost first."""
        return (each for each in self._parts_of(value) if isinstance(each[2], dict))

    def _parts_of(self, value: Any) -> Iterator[tuple[JsonPath, dict[str, Any], Any]]:
        waiting: list[tuple[JsonPath, Any, Any]] = [((), self._root, value)]
        for place, written, found in waiting if isinstance(value, dict | list) else ():
            if not (schema := self._resolved(written, found, frozenset())):
                continue
            waiting += [
                ((*place, key), _of_part(schema, key), part)
                for key, part in (found.items() if isinstance(found, dict) else enumerate(found))
                if isinstance(part, dict | list)
            ]
            yield place, schema, found

    def _resolved(self, schema: Any, value: Any, around: frozenset[int]) -> dict[str, Any]:
        """With its reference, its `allOf` and its closest alternative merged into it."""
        if not isinstance(schema, dict) or id(schema) in around:
            return {}
        around |= {id(schema)}
        parts = list(schema.get("allOf", ()))
        parts += [subschema_at(self._root, schema["$ref"])] if "$ref" in schema else []
        resolved = [self._resolved(each, value, around) for each in parts]
        if options := schema.get("anyOf") or schema.get("oneOf"):
            # A payload that still has templates may fit none.
            options = [each for each in options if self._fits(each, value)] or options
            closest = (self._resolved(each, value, around) for each in options)
            resolved.append(min(closest, key=lambda each: _distance(each, value)))
        for each in resolved:
            properties = {**each.get("properties", {}), **schema.get("properties", {})}
            schema = each | schema | ({"properties": properties} if properties else {})
        return dict(schema)

    @cached_property
    def _can_stand_alone(self) -> bool:
        """Whether a subschema means the same with nothing but the root's definitions beside it."""
        return all(
            str(each.get("$ref", "#/$defs/")).startswith("#/$defs/")
            and not {"$id", "$dynamicRef"} & each.keys()
            for _, each in walk(self._root)
        )

    def _fits(self, option: Any, value: Any) -> bool:
        if not self._can_stand_alone:
            return False
        if id(option) not in self._alone:
            whole = {"allOf": [option], "$defs": self._root.get("$defs", {})}
            self._alone[id(option)] = Schema(whole)
        return self._alone[id(option)].accepts(value)


def has_room(schema: Mapping[str, Any]) -> bool:
    """Whether it names fields, and also lets others pass."""
    return "properties" in schema and schema.get("additionalProperties", True) is True


def _unknown(schema: Mapping[str, Any], found: Mapping[str, Any]) -> list[str]:
    others = schema.get("additionalProperties")
    if "properties" not in schema or "patternProperties" in schema or isinstance(others, dict):
        return []
    return [key for key in found if key not in schema["properties"]]


def _of_part(schema: Mapping[str, Any], key: str | int) -> Any:
    if isinstance(key, int):
        first = schema.get("prefixItems", ())
        return first[key] if key < len(first) else schema.get("items")
    if key in schema.get("properties", ()):
        return schema["properties"][key]
    patterns = list(schema.get("patternProperties", {}).values())
    return patterns[0] if len(patterns) == 1 else schema.get("additionalProperties")


def _distance(schema: Mapping[str, Any], value: Any) -> tuple[int, ...]:
    kind = "object" if isinstance(value, dict) else "array"
    if (is_other := kind not in schema.get("type", kind)) or kind == "array":
        return (is_other,)
    clashes = sum(
        value[key] not in ([part["const"]] if "const" in part else part.get("enum", [value[key]]))
        for key, part in schema.get("properties", {}).items()
        if key in value and isinstance(part, dict)
    )
    missing = sum(each not in value for each in schema.get("required", ()))
    return False, clashes + missing, len(_unknown(schema, value))
