"""Mistakes in a schema that its meta-schema allows."""

from collections.abc import Iterator

from attrs import evolve
from jsonschema import Draft202012Validator

from planpact.contracts.bundling import on_the_way
from planpact.contracts.checking.findings import Finding
from planpact.contracts.model import Contract
from planpact.documents.problems import Speller, did_you_mean, pointer, quote
from planpact.documents.subschemas import walk

_KEYWORDS = [
    *Draft202012Validator.VALIDATORS,
    *("$comment", "$defs", "contentEncoding", "contentMediaType", "contentSchema", "default"),
    *("definitions", "deprecated", "description", "else", "examples", "maxContains"),
    *("minContains", "readOnly", "then", "title", "writeOnly"),
]


def schema_defects(contract: Contract) -> Iterator[Finding]:
    groups, speller = on_the_way(contract.definitions), Speller()
    for key, definition in contract.definitions.items():
        for at, schema in walk(definition, f"#/$defs/{key}"):
            origin = contract.origin_of(at)
            for keyword in schema:
                is_known = keyword in _KEYWORDS or keyword.startswith("x-")
                if not is_known and at + pointer([keyword]) not in groups:
                    near = did_you_mean(keyword, _KEYWORDS)
                    message = f"{quote(keyword)} is no keyword of JSON Schema, and checks nothing"
                    advice = near or "Start a keyword of your own with x-."
                    problem = (origin / keyword).problem("UNKNOWN_KEYWORD", message, advice)
                    yield Finding(evolve(problem, severity="error" if near else "warn"))
            samples = [(origin / "examples", each) for each in schema.get("examples", ())]
            samples += [(origin / "default", schema["default"])] if "default" in schema else []
            for where, value in samples:
                if not contract.validator(at).accepts(value):
                    message = f"{quote(value)} breaks the schema that it belongs to"
                    yield Finding(where.problem("INVALID_SCHEMA", message))
            if schema.get("additionalProperties") is False and "patternProperties" not in schema:
                for index, name in enumerate(schema.get("required", ())):
                    if name not in (known := schema.get("properties", ())):
                        message = f"{quote(name)} is required and is not allowed, so nothing fits"
                        where = origin / "required" / index
                        yield Finding(
                            where.problem(
                                "INVALID_SCHEMA", message, speller.did_you_mean(name, known)
                            )
                        )
