"""Joining a contract's schemas into one set of definitions that refers to nothing outside."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote as url_quote
from urllib.parse import unquote, urljoin

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from planpact.contracts.model import Origin
from planpact.documents.problems import (
    Problem,
    Speller,
    pointer,
    pointer_parts,
    quote,
    shorten,
)
from planpact.documents.schemas import InvalidSchema, Schema
from planpact.documents.subschemas import walk, without_examples
from planpact.documents.values import thaw

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_UNSUPPORTED = {
    **dict.fromkeys(
        ("$anchor", "$dynamicAnchor", "$dynamicRef", "$id", "$recursiveAnchor", "$recursiveRef"),
        "Refer by file and pointer, as in other.json#/$defs/name.",
    ),
    # Of older drafts. Some validators still enforce them, and some do not.
    "additionalItems": "Use prefixItems with items.",
    "dependencies": "Use dependentRequired or dependentSchemas.",
}


def resolve(definitions: Mapping[str, Any], at: str) -> Any:
    """The subschema at `#/$defs/KEY...`, a `$ref` once unquoted. Raises LookupError if none."""
    found: Any = definitions
    for part in pointer_parts(at)[1:]:
        if isinstance(found, list) and part.isdecimal() and len(part) < 10:
            found = found[int(part)]
        elif isinstance(found, Mapping):
            found = found[part]
        else:
            raise LookupError(part)
    if not isinstance(found, dict | bool):
        raise LookupError(at)
    return found


def same_value_schemas(definitions: Mapping[str, Any], at: str) -> list[str]:
    """`at`, then each subschema that applies to the very value that it applies to."""
    found, seen = [at], set()
    for here in found:
        if here not in seen and isinstance(schema := resolve(definitions, here), dict):
            seen.add(here)
            found += [unquote(schema["$ref"])] if "$ref" in schema else []
            found += [f"{here}/{key}" for key in ("if", "then", "else", "not") if key in schema]
            for key in "allOf", "anyOf", "oneOf":
                found += [f"{here}/{key}/{index}" for index in range(len(schema.get(key, ())))]
            dependent = schema.get("dependentSchemas", ())
            found += [here + pointer(["dependentSchemas", name]) for name in dependent]
    return found


def all_subschemas(definitions: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """With those that only a reference leads to, as under a keyword that JSON Schema lacks.

    It reads a subschema's `$ref` after it has yielded it, so the caller may rewrite that.
    """
    seen: set[str] = set()
    roots = [f"#/$defs/{key}" for key in definitions]
    for root in roots:
        if root in seen:
            continue
        try:
            top = resolve(definitions, root)
        except LookupError:  # Linking reports it.
            continue
        for at, _ in walk(top, root):
            if at not in seen:
                seen.add(at)
                schema = resolve(definitions, at)  # Itself, where `walk` gives a copy.
                yield at, schema
                if str(reference := schema.get("$ref")).startswith("#/$defs/"):
                    roots.append(unquote(str(reference)))


def on_the_way(definitions: Mapping[str, Any]) -> set[str]:
    """Each place that some reference passes through, or ends at."""
    targets = {unquote(it["$ref"]) for _, it in all_subschemas(definitions) if "$ref" in it}
    split = (each.split("/") for each in targets)
    return {"/".join(parts[:end]) for parts in split for end in range(3, len(parts) + 1)}


class Bundle:
    """Add every schema, then `link` them. What is wrong goes to `problems`."""

    def __init__(self, problems: list[Problem]) -> None:
        self.origins: dict[str, Origin] = {}
        self._problems = problems
        self._schemas: dict[str, Any] = {}
        self._files: dict[str, str] = {}
        self._keys_by_address: dict[str, str] = {}
        self._speller = Speller()

    def add(self, key: str, schema: Any, file: str, origin: Origin) -> None:
        self.origins[key], self._schemas[key], self._files[key] = origin, thaw(schema), file
        self._check(self._schemas[key], origin)
        if not origin.path:
            self._keys_by_address[file] = key
            if isinstance(identifier := _identifier(schema), str):
                self._keys_by_address[identifier.rstrip("#")] = key

    def _check(self, schema: Any, origin: Origin) -> None:
        meta = Draft202012Validator(Draft202012Validator.META_SCHEMA)
        for error in meta.iter_errors(schema):
            cause = best_match([error])
            where = Origin(origin.document, origin.path + pointer(cause.absolute_path))
            self._report(where, f"not a JSON Schema: {shorten(cause.message, 200)}")

    def link(self) -> dict[str, Any]:
        definitions = {key: thaw(schema) for key, schema in self._schemas.items()}
        usual = {at for key, it in definitions.items() for at, _ in walk(it, f"#/$defs/{key}")}
        checked = set(usual)
        for at, schema in all_subschemas(definitions):
            key, here = self._place(at)
            if at in usual:
                self._check_dialect(schema, here, is_top=at == f"#/$defs/{key}")
            if isinstance(reference := schema.get("$ref"), str):
                schema["$ref"] = self._target(key, reference, here / "$ref")
                self._check_target(unquote(schema["$ref"]), checked)
        if not self._problems:
            self._refuse_loops(definitions)
        if not self._problems and _fault_in(definitions, definitions):
            for key in definitions:
                if fault := _fault_in(definitions, [key]):
                    self._report(self.origins[key], f"not a usable JSON Schema: {fault}")
        return definitions

    def _place(self, at: str) -> tuple[str, Origin]:
        _, key, *parts = pointer_parts(at)
        origin = self.origins[key]
        return key, Origin(origin.document, origin.path + pointer(parts))

    def _check_target(self, at: str, checked: set[str]) -> None:
        """The meta-schema has not seen one that stands under a keyword which it does not know."""
        if at not in checked and at.startswith("#/$defs/"):
            checked.add(at)
            with suppress(LookupError):  # `_target` has reported it.
                self._check(without_examples(resolve(self._schemas, at)), self._place(at)[1])

    def _refuse_loops(self, definitions: Mapping[str, Any]) -> None:
        """A schema that leads back to itself for the same value has no meaning."""
        for at, schema in all_subschemas(definitions):
            if "$ref" in schema and at in same_value_schemas(definitions, at)[1:]:
                where = self._place(at)[1] / "$ref"
                self._report(where, "this reference leads back to itself, for the same value")

    def _check_dialect(self, schema: dict[str, Any], here: Origin, *, is_top: bool) -> None:
        """Takes out the keywords that only say what the file is."""
        if str(schema.pop("$schema", _DIALECT)).rstrip("#") != _DIALECT:
            self._report(here / "$schema", "schemas are draft 2020-12", f"Write {_DIALECT}.")
        if is_top:
            schema.pop("$id", None)
        for keyword, advice in _UNSUPPORTED.items():
            if keyword in schema:
                self._report(here / keyword, f"{keyword} is not supported here", advice)

    def _target(self, key: str, reference: str, origin: Origin) -> str:
        address, _, fragment = reference.partition("#")
        if address:
            beside = posixpath.join(posixpath.dirname(self._files[key]), unquote(address))
            by_id = address
            with suppress(ValueError):  # It is no URL, and so names no schema by its id.
                by_id = urljoin(str(_identifier(self._schemas[key]) or ""), address)
            known = self._keys_by_address
            found = known.get(posixpath.normpath(beside)) or known.get(by_id)
            if found is None:
                near = self._speller.did_you_mean(address, known)
                advice = near or "List it under schemas in the manifest."
                message = f"{quote(address)} is not a schema of this contract; none is ever fetched"
                self._report(origin, message, advice)
                return reference
            key = found
        if fragment and not unquote(fragment).startswith("/"):
            self._report(origin, f"{quote(reference)} points at no schema", _UNSUPPORTED["$anchor"])
            return reference
        target = f"#/$defs/{key}{url_quote(unquote(fragment), safe='/$')}"
        try:
            resolve(self._schemas, unquote(target))
        except LookupError:
            self._report(origin, f"{quote(reference)} points at no schema")
        return target

    def _report(self, origin: Origin, message: str, suggestion: str | None = None) -> None:
        self._problems.append(origin.problem("INVALID_SCHEMA", message, suggestion))


def _fault_in(definitions: Mapping[str, Any], keys: Iterable[str]) -> InvalidSchema | None:
    """What the validator finds, as it compiles the schemas with those keys."""
    used = [{"$ref": f"#/$defs/{key}"} for key in keys]
    try:
        Schema({"allOf": [True, *used], "$defs": definitions})
    except InvalidSchema as error:
        return error
    return None


def _identifier(schema: Any) -> object:
    return schema.get("$id") if isinstance(schema, dict) else None
