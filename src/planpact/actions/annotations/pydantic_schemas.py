"""pydantic's JSON Schemas, with every key under which a field can be given.

A model may write a field under one key and read it from another, and it writes computed fields that
it never reads. So that it can take back its own output, those keys are renamed or dropped first.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from planpact.actions.annotations.codecs import Caching, JsonSchema, key_schema
from planpact.actions.keys import SEES_ALL_KEYS, Keys
from planpact.documents.subschemas import rewrite, subschema_at, walk
from planpact.documents.values import thaw
from planpact.forking import cached_property

_WITH_FIELDS = ("model-fields", "dataclass-args", "typed-dict")
_NO_SCHEMAS = ("default", "metadata", "config", "expected")
_OPEN = {SEES_ALL_KEYS: True}
_WRITTEN = "x-written"
"""In an object's schema: all the keys of its output."""
_SCALARS = ("string", "integer", "number", "boolean", "null")
_RENAMES = "x-renames"
"""In an object's schema, for each written key: the key to read, and whether by name."""


class Description(Caching):
    """`describe` is a model's `model_json_schema`, or an adapter's `json_schema`.

    With `closed`, a dataclass or a TypedDict refuses an unknown key, as those outside pydantic do.
    """

    def __init__(
        self, describe: Callable[..., Any], *, output: bool, by_alias: bool, closed: bool
    ) -> None:
        self.lost_fields: list[str] = []
        self._output, self._by_alias, completed = output, by_alias, self._completed

        shut = {"additionalProperties": False} if closed else {}

        def opened(schema: JsonSchema) -> JsonSchema:
            return schema if output or schema.get("type") in _SCALARS else {**schema, **_OPEN}

        class Generator(GenerateJsonSchema):
            def function_before_schema(self, schema: Any) -> JsonSchema:
                return opened(super().function_before_schema(schema))

            def function_wrap_schema(self, schema: Any) -> JsonSchema:
                return opened(super().function_wrap_schema(schema))

            def str_schema(self, schema: Any) -> JsonSchema:
                """A JSON Schema's pattern has no flags, so one that has any is left to pydantic."""
                has_flags = getattr(schema.get("pattern"), "flags", 0) & ~re.UNICODE
                made = super().str_schema(schema)
                return {key: it for key, it in made.items() if not (has_flags and key == "pattern")}

            def model_schema(self, schema: Any) -> JsonSchema:
                return completed(super().model_schema(schema), schema)

            def dataclass_schema(self, schema: Any) -> JsonSchema:
                return completed({**shut, **super().dataclass_schema(schema)}, schema)

            def typed_dict_schema(self, schema: Any) -> JsonSchema:
                return completed({**shut, **super().typed_dict_schema(schema)}, schema)

        mode = "serialization" if output else "validation"
        aliased = by_alias or not output
        whole = describe(by_alias=aliased, mode=mode, schema_generator=Generator)
        self._marked = rewrite(whole, lambda each, _: _with_text_keys(each, whole))

    def published(self, prefix: str) -> tuple[JsonSchema, dict[str, JsonSchema]]:
        """The schema without titles and marks; and its definitions, whose names get the prefix."""

        def change(schema: JsonSchema, _: str) -> JsonSchema:
            schema = {
                key: it for key, it in schema.items() if key not in ("title", _RENAMES, _WRITTEN)
            }
            if "$ref" in schema:
                schema["$ref"] = schema["$ref"].replace("#/$defs/", f"#/$defs/{prefix}")
            if isinstance(schema.get("discriminator"), dict):
                schema["discriminator"].pop("mapping", None)  # It holds references too.
            return schema

        schema = rewrite(thaw(self._marked), change)
        return schema, {prefix + name: each for name, each in schema.pop("$defs", {}).items()}

    @cached_property
    def _keys(self) -> Keys | None:
        has_marks = any(_RENAMES in each for _, each in walk(self._marked))
        return Keys(self._marked) if has_marks else None

    def rename_keys(self, value: Any) -> dict[str, bool]:
        """In place, to those that pydantic reads. Gives the options with which to validate."""
        options: dict[str, bool] = {}
        for _, schema, found in list(self._keys.objects_in(value)) if self._keys else ():
            # All at once, as one field's alias may be another's name.
            renames = schema.get(_RENAMES, {})
            if not (self._output or found.keys() >= set(schema.get(_WRITTEN, ()))):
                # It is no output, so a computed field's name is there for a validator to read.
                renames = {key: to for key, to in renames.items() if to[0] is not None}
            if schema.get(SEES_ALL_KEYS):  # And so is a second name for a field.
                renames = {key: to for key, to in renames.items() if to[0] not in found}
            moved = [(*to, found.pop(key)) for key, to in renames.items() if key in found]
            for key, is_by_name, member in moved:
                if key in found:
                    raise ValueError(f'the field "{key}" is given twice, under two of its names')
                found |= {} if key is None else {key: member}
                options |= {"by_name": True} if is_by_name else {}
        return options

    def _completed(self, schema: JsonSchema, core: Mapping[str, Any]) -> JsonSchema:
        """`core` is pydantic's own account of the class that `schema` describes."""
        output, by_alias, lost = self._output, self._by_alias, self.lost_fields
        config, cls, is_open = (
            core.get("config", {}),
            core.get("cls"),
            bool(core.get("custom_init")),
        )
        if core.get("root_model") or "properties" not in schema:
            return schema
        while core["type"] not in _WITH_FIELDS:
            if "schema" not in core:
                return schema
            core = core["schema"]
        fields = core["fields"]
        fields = fields if isinstance(fields, dict) else {each["name"]: each for each in fields}
        read = {name: _paths_read(name, field, config) for name, field in fields.items()}
        taken = {path[0] for paths in read.values() for path in paths}
        renames: dict[str, Any] = {}
        all_written = []
        for name, field in fields.items():
            written = field.get("serialization_alias", name) if by_alias else name
            keys = [path[0] for path in read[name] if len(path) == 1]
            if field.get("serialization_exclude"):
                is_required = field["schema"]["type"] != "default" and field.get("required", True)
                lost += [f"{getattr(cls, '__name__', '')}.{name}"] if is_required else []
            elif written not in keys and (output or written not in taken):
                renames[written] = [keys[0], False] if keys else [name, True]
            all_written += [] if field.get("serialization_exclude") else [written]
            is_open |= not {name, *keys} & schema["properties"].keys()  # By SkipJsonSchema.
            if not output:
                _allow(
                    schema, name, [*keys, *([written] if written in renames else [])], read[name]
                )
        for each in core.get("computed_fields") or ():
            written = (
                each.get("alias", each["property_name"]) if by_alias else each["property_name"]
            )
            if output or written not in taken:
                renames[written] = [None, False]
                schema["properties"].setdefault(written, {"readOnly": True})
        schema |= _OPEN if is_open and not output else {}
        return {**schema, _RENAMES: renames, _WRITTEN: all_written} if renames else schema


def reads_back(core: Any, *, is_validated: bool) -> bool:
    """Whether pydantic is sure to read what it writes by this core schema.

    A class's validators have run already. They may not take their own results, so they count too.
    """
    return not any(
        each.get("type") == "json"
        or each.get("serialization_exclude")
        or each.get("keys_schema", {}).get("type") in ("tuple", "nullable", "model", "frozenset")
        or str(each.get("serialization", {}).get("type")).startswith("function")
        or (is_validated and (each.get("custom_init") or each.get("post_init")))
        or (is_validated and each["type"].startswith("function"))
        for each in _core_schemas(core)
    )


def _core_schemas(part: Any) -> Iterator[dict[str, Any]]:
    if isinstance(part, dict):
        is_schema = isinstance(part.get("type"), str)
        yield from [part] if is_schema else []
        part = [it for key, it in part.items() if not (is_schema and key in _NO_SCHEMAS)]
    for each in part if isinstance(part, list | tuple) else ():
        yield from _core_schemas(each)


def _with_text_keys(schema: JsonSchema, whole: JsonSchema) -> JsonSchema:
    """For keys of an enum of numbers, pydantic asks for numbers, which no JSON key can be."""
    keys = subschema_at(whole, schema.get("propertyNames", {}).get("$ref"))
    is_text = not isinstance(keys, dict) or keys.get("type") == "string" or "enum" not in keys
    return schema if is_text else {**schema, "propertyNames": key_schema(keys)}


def _paths_read(name: str, field: Mapping[str, Any], config: Mapping[str, Any]) -> list[list[Any]]:
    alias = field.get("validation_alias") if config.get("validate_by_alias", True) else None
    if alias is None:
        return [[name]]
    paths = (
        [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]
    )
    by_name = config.get("validate_by_name") or config.get("populate_by_name")
    return [*paths, *([[name]] if by_name else [])]


def _allow(schema: JsonSchema, name: str, keys: list[str], paths: list[list[Any]]) -> None:
    """pydantic lists a field under one key. Any of the others will do as well."""
    properties, required = schema["properties"], schema.get("required", [])
    listed = next((each for each in (*keys, name) if each in properties), None)
    holders = [path[0] for path in paths if len(path) > 1]
    if listed is None or {*keys, *holders} == {listed}:
        return
    for key in keys:
        properties.setdefault(key, properties[listed])
    for key in holders:
        properties.setdefault(key, {})
    if listed in required:
        required.remove(listed)
        choices = [{"required": [each]} for each in dict.fromkeys([*keys, *holders])]
        schema.setdefault("allOf", []).append({"anyOf": choices})
