"""Mistakes in a schema that its meta-schema allows.

In a published schema each is only a warning, since its user cannot well mend it.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from attrs import evolve
from jsonschema import Draft202012Validator

from planpact.contracts.bundling import META_SCHEMA_KEY, on_the_way
from planpact.contracts.checking.findings import Finding
from planpact.contracts.dialects import openapi_dialect
from planpact.contracts.model import Contract, Origin
from planpact.documents.problems import Speller, did_you_mean, pointer, quote
from planpact.documents.subschemas import walk

MAX_WARNINGS = 10
"""Of one code, for one schema file. The rest are counted."""

_KEYWORDS = [
    *Draft202012Validator.VALIDATORS,
    *("$comment", "$defs", "contentEncoding", "contentMediaType", "contentSchema", "default"),
    *("definitions", "deprecated", "description", "else", "examples", "maxContains"),
    *("minContains", "readOnly", "then", "title", "writeOnly"),
]
_OF_TOOLS = {
    *("$vocabulary", "aliases", "allowComments", "allowTrailingCommas", "defaultSnippets"),
    *("deprecationMessage", "discriminator", "doNotSuggest", "enumDescriptions", "enumNames"),
    *("enumItemLabels", "errorMessage", "example", "externalDocs", "fileMatch", "firstProperty"),
    *("ignoreCase", "markdownDeprecationMessage", "markdownDescription", "meta:enum", "tsType"),
    *("markdownEnumDescriptions", "patternErrorMessage", "propertyOrder", "suggestSortText", "xml"),
}
"""Keywords that editors and other tools read. They check nothing, and are no mistake."""
_TURN_IT_ON = "Set infer_classes: true in the manifest."


class _Slip(NamedTuple):
    code: str
    origin: Origin
    message: str
    advice: str | None = None
    is_error: bool = True


def schema_defects(contract: Contract) -> Iterator[Finding]:
    groups, speller = on_the_way(contract.definitions), Speller()
    for key, definition in contract.definitions.items():
        if key.startswith(META_SCHEMA_KEY):
            continue
        slips = [
            _Slip("UNKNOWN_KEYWORD", origin, message, is_error=False)
            for origin, message in contract.ignored_keywords.get(key, ())
        ]
        for at, schema in walk(definition, f"#/$defs/{key}"):
            slips += _keywords(contract, at, schema, groups)
            slips += _samples(contract, at, schema)
            slips += _requirements(contract, at, schema, speller)
        if key in contract.published:
            slips = [slip._replace(is_error=False) for slip in slips]
        if len(warnings := [slip for slip in slips if not slip.is_error]) > MAX_WARNINGS:
            slips = [*(slip for slip in slips if slip.is_error), *_summarised(warnings)]
        for slip in slips:
            problem = slip.origin.problem(slip.code, slip.message, slip.advice)
            yield Finding(problem if slip.is_error else evolve(problem, severity="warn"))


def _keywords(
    contract: Contract, at: str, schema: dict[str, Any], groups: set[str]
) -> Iterator[_Slip]:
    if at.count("/") == 2 and openapi_dialect(schema):
        message = "this OpenAPI file is read as plain JSON Schema, in which nullable means nothing"
        yield _Slip("UNKNOWN_KEYWORD", contract.origin_of(at), message, _TURN_IT_ON, False)
        return
    for keyword in schema:
        is_known = keyword in _KEYWORDS or keyword in _OF_TOOLS or keyword.startswith("x-")
        if not is_known and at + pointer([keyword]) not in groups:
            near = _nearest_keyword(keyword)
            message = f"{quote(keyword)} is no keyword of JSON Schema, and checks nothing"
            advice = near or "Start a keyword of your own with x-."
            if keyword == "nullable":
                advice = 'Add "null" to its type.'
            origin = contract.origin_of(at) / keyword
            yield _Slip("UNKNOWN_KEYWORD", origin, message, advice, bool(near))


@cache
def _nearest_keyword(keyword: str) -> str | None:
    return did_you_mean(keyword, _KEYWORDS)


def _samples(contract: Contract, at: str, schema: dict[str, Any]) -> Iterator[_Slip]:
    samples = [("examples", each) for each in schema.get("examples", ())]
    samples += [("default", schema["default"])] if "default" in schema else []
    accepts = contract.validator(at).accepts if samples else bool
    for keyword, value in samples:
        if not accepts(value):
            message = f"{quote(value)} breaks the schema that it belongs to"
            # No code comes of an example. Generators write `default: null` where there is none.
            is_error = keyword == "default" and value is not None
            yield _Slip("INVALID_SCHEMA", contract.origin_of(at) / keyword, message, None, is_error)


def _requirements(
    contract: Contract, at: str, schema: dict[str, Any], speller: Speller
) -> Iterator[_Slip]:
    if schema.get("additionalProperties") is False and "patternProperties" not in schema:
        for index, name in enumerate(schema.get("required", ())):
            if name not in (known := schema.get("properties", ())):
                message = f"{quote(name)} is required and is not allowed, so nothing fits"
                origin = contract.origin_of(at) / "required" / index
                yield _Slip("INVALID_SCHEMA", origin, message, speller.did_you_mean(name, known))


def _summarised(slips: list[_Slip]) -> Iterator[_Slip]:
    """Each message once, and a few of each code."""
    by_code: dict[str, dict[str, list[_Slip]]] = defaultdict(lambda: defaultdict(list))
    for slip in slips:
        by_code[slip.code][slip.message].append(slip)
    for by_message in by_code.values():
        alike = list(by_message.values())
        for first, *others in alike[:MAX_WARNINGS]:
            more = f", here and in {len(others):,} more place(s)" if others else ""
            yield first._replace(message=first.message + more)
        if rest := [slip for each in alike[MAX_WARNINGS:] for slip in each]:
            message = f"{len(rest):,} more warning(s) of this kind are not shown; one is here"
            yield rest[0]._replace(message=message, advice=None)
