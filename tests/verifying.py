"""A journal verifier written from specs/journal.md alone. It imports none of the product's code."""

import hashlib
import json

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from tests.building import ROOT

_SCHEMAS = {path.name: json.loads(path.read_text()) for path in ROOT.glob("contracts/schemas/*")}
_REGISTRY = Registry().with_resources(
    (name, Resource.from_contents(schema)) for name, schema in _SCHEMAS.items()
)


def reference_validator(name):
    return Draft202012Validator({"$ref": f"{name}.schema.json"}, registry=_REGISTRY)


def _sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def _compact(value):
    return json.dumps(value, separators=(",", ":"))


def first_break(records):
    """The position of the first record that does not belong in the chain, or None."""
    head = None
    for position, record in enumerate(records):
        envelope = {k: v for k, v in record.items() if k not in ("hash", "salt", "body")}
        whole = (record["seq"], record["prev"]) == (position, head)
        whole &= record["hash"] == _sha256(_compact(envelope))
        if "body" in record:
            whole &= record["body_digest"] == _sha256(record["salt"] + _compact(record["body"]))
        if not whole:
            return position
        head = record["hash"]
    return None


def check_sealed(records):
    validator = reference_validator("record")
    for record in records:
        validator.validate(record)
    assert first_break(records) is None
    kinds = [record["kind"] for record in records]
    assert (kinds[0], kinds[-1], kinds.count("result"), kinds.count("seal")) == (
        "opened",
        "seal",
        1,
        1,
    )
    reference_validator("result").validate(records[kinds.index("result")]["body"]["result"])
