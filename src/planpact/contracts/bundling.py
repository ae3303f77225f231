"""Joining a contract's schemas into one set of definitions that refers to nothing outside."""

import posixpath
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote as url_quote
from urllib.parse import unquote, urldefrag, urljoin

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from planpact.contracts.model import Origin
from planpact.documents.problems import (
    Problem,
    did_you_mean,
    pointer,
    pointer_parts,
    quote,
    shorten,
)
from planpact.documents.schemas import InvalidSchema, Schema
from planpact.documents.subschemas import rewrite, walk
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
        if isinstance(found, list) and part.isdecimal():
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


class Bundle:
    """Add every schema, then `link` them. What is wrong goes to `problems`."""

    def __init__(self, problems: list[Problem]) -> None:
        self.origins: dict[str, Origin] = {}
        self._problems = problems
        self._schemas: dict[str, Any] = {}
        self._files: dict[str, str] = {}
        self._keys_by_address: dict[str, str] = {}

    def add(self, key: str, schema: Any, file: str, origin: Origin) -> None:
        self.origins[key], self._schemas[key], self._files[key] = origin, thaw(schema), file
        meta = Draft202012Validator(Draft202012Validator.META_SCHEMA)
        for error in meta.iter_errors(self._schemas[key]):
            cause = best_match([error])
            where = origin
            for part in cause.absolute_path:
                where /= part
            self._report(where, f"not a JSON Schema: {shorten(cause.message, 200)}")
        if not origin.path:
            self._keys_by_address[file] = key
            if isinstance(identifier := _identifier(schema), str):
                self._keys_by_address[identifier.rstrip("#")] = key

    def link(self) -> dict[str, Any]:
        definitions = {key: self._link(key) for key in self._schemas}
        if not self._problems:
            self._refuse_loops(definitions)
        for key in () if self._problems else definitions:
            try:
                Schema({"$ref": f"#/$defs/{key}", "$defs": definitions})
            except InvalidSchema as error:
                self._report(self.origins[key], f"not a usable JSON Schema: {error}")
        return definitions

    def _refuse_loops(self, definitions: Mapping[str, Any]) -> None:
        """A schema that leads back to itself for the same value has no meaning."""
        for key, definition in definitions.items():
            for at, schema in walk(definition):
                start = f"#/$defs/{key}{at}"
                if "$ref" in schema and start in same_value_schemas(definitions, start)[1:]:
                    origin = self.origins[key]
                    where = Origin(origin.document, f"{origin.path}{at}/$ref")
                    self._report(where, "this reference leads back to itself, for the same value")

    def _link(self, key: str) -> Any:
        origin = self.origins[key]

        def change(schema: dict[str, Any], at: str) -> dict[str, Any]:
            here = Origin(origin.document, origin.path + at)
            if str(schema.pop("$schema", _DIALECT)).rstrip("#") != _DIALECT:
                self._report(here / "$schema", "schemas are draft 2020-12", f"Write {_DIALECT}.")
            if not at:
                schema.pop("$id", None)
            for keyword, advice in _UNSUPPORTED.items():
                if keyword in schema:
                    self._report(here / keyword, f"{keyword} is not supported here", advice)
            if isinstance(reference := schema.get("$ref"), str):
                schema["$ref"] = self._target(key, reference, here / "$ref")
            return schema

        return rewrite(self._schemas[key], change)

    def _target(self, key: str, reference: str, origin: Origin) -> str:
        address, fragment = urldefrag(reference)
        if address:
            beside = posixpath.join(posixpath.dirname(self._files[key]), unquote(address))
            by_id = urljoin(str(_identifier(self._schemas[key]) or ""), address)
            known = self._keys_by_address
            found = known.get(posixpath.normpath(beside)) or known.get(by_id)
            if found is None:
                advice = did_you_mean(address, known) or "List it under schemas in the manifest."
                message = f"{quote(address)} is not a schema of this contract; none is ever fetched"
                self._report(origin, message, advice)
                return reference
            key = found
        target = f"#/$defs/{key}{url_quote(unquote(fragment), safe='/$')}"
        try:
            if fragment and not fragment.startswith("/"):
                raise LookupError(fragment)
            resolve(self._schemas, unquote(target))
        except LookupError:
            self._report(origin, f"{quote(reference)} points at no schema")
        return target

    def _report(self, origin: Origin, message: str, suggestion: str | None = None) -> None:
        self._problems.append(origin.problem("INVALID_SCHEMA", message, suggestion))


def _identifier(schema: Any) -> object:
    return schema.get("$id") if isinstance(schema, dict) else None
