"""The schema of a version 2 plan, narrowed to some actions.

It accepts every plan that admission does. It cannot follow references, as `validate` can.
"""

from collections.abc import Sequence
from typing import Any

from planpact.actions.declaration import EXECUTE_PLAN, Declaration
from planpact.documents.subschemas import rewrite, subschema_at, walk
from planpact.generated.contract import CONTRACT
from planpact.plans.kinds import KINDS

_TEMPLATE = {"$ref": "#/$defs/template"}
_VERSION_1 = {"type": "object", "required": ["version"], "properties": {"version": {"const": 1}}}
# These judge a value as a whole, which they cannot while a part of it is a template.
_OF_THE_WHOLE = {
    *("not", "if", "then", "else", "contains", "minContains", "maxContains", "uniqueItems"),
    *("unevaluatedItems", "unevaluatedProperties", "$schema", "$id"),
}


def plan_schema(actions: Sequence[Declaration]) -> dict[str, Any]:
    plan = _written_out(CONTRACT.definitions["plan_v2"])
    step = plan.pop("$defs")["step"]
    rules = {key: step.pop(key) for key in ("if", "then", "else", "dependentSchemas")}
    definitions: dict[str, Any] = {
        "template": {"type": "string", "pattern": r"\$\{\{"},
        **{f"step.{name}": each for name, each in step["properties"].items()},
    }
    shared = {name: {"$ref": f"#/$defs/step.{name}"} for name in step["properties"]}
    of_actions = {name: it for name, it in shared.items() if name not in KINDS}
    variants = []
    for number, action in enumerate(actions):
        key = f"payload{number}"
        definitions[key] = _with_templates(action, f"#/$defs/{key}")
        own = {"action": {"const": action.name}, "payload": {"$ref": f"#/$defs/{key}"}}
        required = ["id", "action"] + ([] if action.payload_schema.accepts({}) else ["payload"])
        variants.append({**step, "required": required, "properties": of_actions | own})
    waits = {"properties": shared | rules["then"]["properties"], **rules["if"]}
    variants.append({**step, **waits, "dependentSchemas": rules["dependentSchemas"]})
    del definitions["step.action"], definitions["step.payload"]
    definitions["step"], any_step = {"anyOf": variants}, {"$ref": "#/$defs/step"}
    plan["properties"]["steps"]["items"] = any_step
    of_finally = CONTRACT.definitions["plan_v2"]["properties"]["finally"]["items"]
    plan["properties"]["finally"]["items"] = {**of_finally, **any_step}
    plan["properties"]["$schema"] = {"type": "string"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **plan, "$defs": definitions}


def _written_out(schema: Any) -> Any:
    """With the contract's references replaced by what they lead to."""

    def inline(subschema: dict[str, Any], _: str) -> dict[str, Any]:
        target = subschema_at({"$defs": CONTRACT.definitions}, subschema.pop("$ref", None))
        whole = subschema if target is True else _written_out(target) | subschema
        return {key: value for key, value in whole.items() if key not in ("not", "$schema")}

    return rewrite(schema, inline)


def _with_templates(action: Declaration, home: str) -> Any:
    """Its payload's schema, to stand at `home`, with a template allowed for each value in it."""
    source = action.payload_schema.source
    references = [each["$ref"] for _, each in walk(source) if "$ref" in each]
    has_ids = any(at and {"$id", "$anchor"} & each.keys() for at, each in walk(source))
    # Any other would no longer lead where it did.
    if has_ids or not all(each == "#" or _is_definition(each) for each in references):
        return {"type": "object"}

    def loosen(subschema: dict[str, Any], at: str) -> dict[str, Any]:
        kept = {key: value for key, value in subschema.items() if key not in _OF_THE_WHOLE}
        if "$ref" in kept:
            kept["$ref"] = home + kept["$ref"][1:]
        if "oneOf" in kept and "anyOf" not in kept:
            kept["anyOf"] = kept["oneOf"]
        kept.pop("oneOf", None)
        for keyword in "properties", "patternProperties":
            if keyword in kept:
                kept[keyword] = {key: _or_template(it) for key, it in kept[keyword].items()}
        for keyword in {"items", "additionalProperties"} & kept.keys():
            kept[keyword] = _or_template(kept[keyword])
        if "prefixItems" in kept:
            kept["prefixItems"] = list(map(_or_template, kept["prefixItems"]))
        return kept

    loosened = rewrite(source, loosen)
    if not isinstance(loosened, dict):
        return loosened and {"type": "object"}
    if action is EXECUTE_PLAN:
        loosened["properties"]["plan"]["anyOf"] = [{"type": "string"}, {"$ref": "#"}, _VERSION_1]
    return {"type": "object", **loosened}


def _is_definition(reference: str) -> bool:
    return reference.startswith(("#/$defs/", "#/definitions/")) and reference.count("/") == 2


def _or_template(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    prose = {key: schema[key] for key in ("description", "default") if key in schema}
    rest = {key: value for key, value in schema.items() if key not in prose}
    return schema if rest in ({}, {"type": "string"}) else {**prose, "anyOf": [rest, _TEMPLATE]}
