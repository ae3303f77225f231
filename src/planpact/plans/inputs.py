"""A plan's `inputs` schema, and the inputs of one run."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from attrs import evolve

from planpact.actions.keys import Keys
from planpact.documents.problems import Problem, pointer, pointer_parts
from planpact.documents.schemas import InvalidSchema, Schema
from planpact.documents.subschemas import MAX_SUBSCHEMAS, expanded_size
from planpact.documents.values import FrozenDict, freeze
from planpact.expressions.kinds import OBJECT
from planpact.expressions.shapes import Shape, of_kinds, of_schema
from planpact.forking import cached_property
from planpact.generated.errors import ErrorCode

_OF_EACH_INPUT = ("properties", "patternProperties", "additionalProperties", "$defs", "definitions")


def bounded_schema(source: Mapping[str, Any]) -> Schema:
    """Of one that a plan holds. Raises InvalidSchema."""
    if (size := expanded_size(source)) > MAX_SUBSCHEMAS:
        found = f"{size:,}" if size < 10**12 else "over a trillion"
        raise InvalidSchema(f"its references expand past {MAX_SUBSCHEMAS:,} subschemas, to {found}")
    return Schema(source)


class Inputs:
    """With no schema, or one that is at fault, any object will do."""

    def __init__(self, source: Any) -> None:
        self.problems: list[Problem] = []
        self._schema: Schema | None = None
        if not isinstance(source, dict):
            return
        try:
            self._schema = bounded_schema(source)
        except InvalidSchema as error:
            self._refuse(f"inputs is not a valid JSON Schema: {error}", error.reference)
        if not self.shape:
            self._refuse("a run's inputs are an object, which this schema does not allow")
            self._schema = None
            del self.shape
        self.problems += _at_defaults(self.mismatches({}, ""))
        if self.problems:
            self._schema = None

    def _refuse(self, message: str, reference: str = "") -> None:
        advice = "Write it as {type: object, properties: {NAME: {type: string}}}."
        if reference:
            advice = "A $ref leads within inputs, as in #/$defs/NAME. Nothing is fetched."
        self.problems.append(
            Problem(ErrorCode.INVALID_PAYLOAD, f"/inputs{reference}", message, "error", advice)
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

    def warnings(
        self, given: Mapping[str, Any], at: str, unknown: Collection[str] = ()
    ) -> list[Problem]:
        """Of what is given. The defaults have their own."""
        if self._schema is None or not given:
            return []
        found = self._schema.format_warnings(self.with_defaults(given), "", unknown)
        own = [evolve(it, path=at + it.path) for it in found if pointer_parts(it.path)[0] in given]
        return [*own, *Keys(self._schema.source).warnings(given, at, are_dropped=False)]

    def default_warnings(self) -> Iterator[Problem]:
        if self._schema and self._schema.has_formats:
            yield from _at_defaults(self._schema.format_warnings(self.with_defaults({})))


def _at_defaults(problems: Iterable[Problem]) -> Iterator[Problem]:
    for each in problems:
        if parts := pointer_parts(each.path):
            path = pointer(["inputs", "properties", parts[0], "default", *parts[1:]])
            yield evolve(each, path=path)
