"""What a contract's schemas say for certain about a value and its parts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from planpact.contracts.bundling import resolve
from planpact.contracts.inclusion import Inclusion, Side
from planpact.documents.schemas import Schema
from planpact.documents.subschemas import PROSE, extract
from planpact.expressions.kinds import EVERY, NUMBER, OBJECT, Kinds, kind_of

Node = Mapping[str, Any]
_UNIONS = "anyOf", "oneOf"
_MAX_UNIONS = 6
_OF_A_PLAIN_OBJECT = {"type", "properties", "required", "additionalProperties", *PROSE}


def types_of(node: Node) -> Kinds:
    listed = [node["type"]] if isinstance(node["type"], str) else node["type"]
    return frozenset(listed) - {"number"} | (NUMBER if "number" in listed else frozenset())


def listed_values(node: Node) -> Sequence[Any] | None:
    return [node["const"]] if "const" in node else node.get("enum")


class Schemas:
    """Where it takes several schemas, a value fits all of them."""

    def __init__(self, definitions: Mapping[str, Any]) -> None:
        self.definitions = definitions
        self._side = Side(definitions)
        # By identity. Each entry holds its schemas, so that their ids are not used again.
        self._validators: dict[int, tuple[Any, Schema]] = {}
        self._inclusions: dict[tuple[int, int], tuple[Any, Any, bool]] = {}
        self._members: dict[tuple[int, str], tuple[Any, list[Any]]] = {}

    def target(self, node: Node) -> Any:
        return resolve(self.definitions, unquote(node["$ref"]))

    def accepts(self, schema: Any, value: Any) -> bool:
        if id(schema) not in self._validators:
            alone = extract({"$defs": self.definitions, "it": schema}, "#/it")
            self._validators[id(schema)] = schema, Schema(alone)
        return self._validators[id(schema)][1].accepts(value)

    def includes(self, wide: Any, narrow: Any) -> bool:
        """True is a proof that what fits `narrow` fits `wide`."""
        if (key := (id(wide), id(narrow))) not in self._inclusions:
            differences = Inclusion(self._side, self._side, ("", "")).differences(narrow, wide)
            self._inclusions[key] = wide, narrow, not any(differences)
        return self._inclusions[key][2]

    def kinds(self, schemas: Sequence[Any], depth: int = 0) -> Kinds:
        """Those that a value may have, and perhaps more."""
        kinds = EVERY
        for node in self.nodes(schemas):
            if "type" in node:
                kinds &= types_of(node)
            if (values := listed_values(node)) is not None:
                kinds &= frozenset(map(kind_of, values))
            for union in (node[it] for it in _UNIONS if it in node and depth < _MAX_UNIONS):
                kinds &= frozenset().union(*(self.kinds([it], depth + 1) for it in union))
        return kinds

    def nodes(self, schemas: Sequence[Any], kinds: Kinds | None = None) -> list[Node]:
        """With those behind `$ref` and `allOf`, and an alternative that alone allows `kinds`."""
        found: dict[int, Node] = {}
        waiting = list(schemas)
        for schema in waiting:
            if schema is True or id(schema) in found:
                continue
            node = found[id(schema)] = {"type": []} if schema is False else schema
            waiting += [self.target(node)] if "$ref" in node else []
            waiting += node.get("allOf", ())
            for union in (node[it] for it in _UNIONS if it in node and kinds):
                if len(alternatives := self.alternatives(union, kinds or EVERY)) == 1:
                    waiting += alternatives
        return list(found.values())

    def filled_in(self, payload: Any) -> list[str]:
        """The optional fields that an event always has, as their defaults are filled in."""
        *references, node = self.nodes([payload]) or [{}]
        is_plain = node.get("type") == "object" and node.keys() <= _OF_A_PLAIN_OBJECT
        if not is_plain or any(each.keys() - PROSE != {"$ref"} for each in references):
            return []
        fields = node.get("properties", {}).items()
        return [n for n, it in fields if _has_plain_default(it)]

    def in_alternatives(self, nodes: Sequence[Node], name: str) -> Iterator[Any]:
        """The schemas of a member that each alternative of a union speaks of."""
        for union in (node[it] for node in nodes for it in _UNIONS if it in node):
            if (key := (id(union), name)) not in self._members:
                objects = (self.nodes([it], OBJECT) for it in self.alternatives(union, OBJECT))
                each = [{"allOf": list(of_member(it, name))} for it in objects]
                is_useful = len(each) > 1 and all(it["allOf"] for it in each)
                self._members[key] = union, [{"anyOf": each}] if is_useful else []
            yield from self._members[key][1]

    def alternatives(self, union: Sequence[Any], kinds: Kinds) -> list[Any]:
        return [each for each in union if self.kinds([each]) & kinds]


def _has_plain_default(schema: Any) -> bool:
    return isinstance(schema, dict) and isinstance(schema.get("default"), int | float | str)


def of_member(nodes: Sequence[Node], name: str | None) -> Iterator[Any]:
    """The schemas of a member. None stands for any that none of them declares."""
    for node in nodes:
        if name in node.get("properties", ()):
            yield node["properties"][name]
        elif "additionalProperties" in node and "patternProperties" not in node:
            yield node["additionalProperties"]


def of_item(nodes: Sequence[Node]) -> list[Any]:
    return [node["items"] for node in nodes if "items" in node and "prefixItems" not in node]


def named(nodes: Sequence[Node], keyword: str) -> list[str]:
    """The names under `properties` or `required`."""
    return list(dict.fromkeys(name for node in nodes for name in node.get(keyword, ())))
