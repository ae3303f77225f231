"""A plan's `inputs` schema, and the inputs of one run."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from attrs import evolve

from planpact.documents.problems import Problem, pointer, pointer_parts
from planpact.documents.schemas import InvalidSchema, Schema
from planpact.documents.subschemas import MAX_SUBSCHEMAS, expanded_size
from planpact.documents.values import FrozenDict, freeze
from planpact.expressions.kinds import OBJECT
from planpact.expressions.shapes import Shape, of_kinds, of_schema
from planpact.generated.errors import ErrorCode

_OF_EACH_INPUT = ("properties", "patternProperties", "additionalProperties", "$defs", "definitions")


class Inputs:
    """With no schema, or one that is at fault, any object will do."""

    def __init__(self, source: Any) -> None:
        self.problems: list[Problem] = []
        self._schema: Schema | None = None
        if not isinstance(source, dict):
            return
        try:
            if expanded_size(source) > MAX_SUBSCHEMAS:
                raise InvalidSchema(f"its references expand past {MAX_SUBSCHEMAS:,} subschemas")
            self._schema = Schema(source)
        except InvalidSchema as error:
            self._refuse(f"inputs is not a valid JSON Schema: {error}")
        if not self.shape:
            self._refuse("a run's inputs are an object, which this schema does not allow")
            self._schema = None
            del self.shape
        for each in self.mismatches({}, ""):
            if parts := pointer_parts(each.path):
                path = pointer(["inputs", "properties", parts[0], "default", *parts[1:]])
                self.problems.append(evolve(each, path=path))
        if self.problems:
            self._schema = None

    def _refuse(self, message: str) -> None:
        advice = "Write it as {type: object, properties: {NAME: {type: string}}}."
        self.problems.append(
            Problem(ErrorCode.INVALID_PAYLOAD, "/inputs", message, "error", advice)
        )

    @cached_property
    def shape(self) -> Shape:
        return of_schema(self._schema.source).only(OBJECT) if self._schema else of_kinds(OBJECT)

    @property
    def given_shape(self) -> Shape:
        """Of what is given for them, which may leave out whatever has a default."""
        if not (self._schema and (defaults := self.with_defaults({}))):
            return self.shape
        source: Any = self._schema.source
        kept = {key: source[key] for key in _OF_EACH_INPUT if key in source}
        required = [name for name in source.get("required", ()) if name not in defaults]
        return of_schema({**kept, "required": required}).only(OBJECT)

    def with_defaults(self, given: Mapping[str, Any]) -> FrozenDict:
        source: Any = self._schema.source if self._schema else {}
        declared = source.get("properties", {}).items()
        defaults = {
            name: freeze(each["default"])
            for name, each in declared
            if isinstance(each, dict) and "default" in each and name not in given
        }
        return FrozenDict({**given, **defaults})

    def mismatches(
        self, given: Mapping[str, Any], at: str, unknown: Collection[str] = ()
    ) -> list[Problem]:
        if self._schema is None:
            return []
        return self._schema.problems(
            self.with_defaults(given), ErrorCode.INVALID_PAYLOAD, at, unknown
        )
