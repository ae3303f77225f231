"""The annotations that pydantic describes, reads and writes.

pydantic is not a dependency. It is imported only once a handler uses something of its.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, get_args, get_origin

from planpact.actions.annotations import hints
from planpact.actions.annotations.codecs import Codec, Scope
from planpact.actions.annotations.constraints import comes_from, is_field_info
from planpact.actions.annotations.hints import fields_of
from planpact.actions.annotations.refusals import refusals
from planpact.documents.values import thaw
from planpact.exceptions import UsageError
from planpact.forking import cached_property


def owns(cls: Any) -> bool:
    """A model, a type such as `HttpUrl`, or a dataclass that was written for pydantic."""
    marks = "__get_pydantic_core_schema__", "__pydantic_core_schema__", "__pydantic_config__"
    return isinstance(cls, type) and (
        any(hasattr(cls, each) for each in marks)
        or any(is_field_info(each.default) for each in fields_of(cls))
    )


def should_have(annotation: Any, metadata: Sequence[Any]) -> bool:
    """Whether pydantic is to take the whole of `Annotated[annotation, *metadata]`."""
    is_its_own = owns(get_origin(annotation) or annotation) or any(
        comes_from(each, "pydantic") or hasattr(each, "__get_pydantic_core_schema__")
        for each in metadata
    )
    return is_its_own and not _names_a_class(annotation)


def _names_a_class(annotation: Any) -> bool:
    """pydantic knows no attrs class. It would also let a dataclass ignore a misspelt field, and
    drop the fields of a model's subclass.
    """
    origin = get_origin(annotation) or annotation
    is_class = hints.has_fields(origin) or hasattr(origin, "model_json_schema")
    return is_class or any(map(_names_a_class, get_args(annotation)))


def hooks_in(metadata: Sequence[Any]) -> list[Any]:
    """Its validators and serializers."""
    return [
        it for it in metadata if hasattr(it, "__get_pydantic_core_schema__") and hasattr(it, "func")
    ]


class Adapted(Codec):
    def __init__(self, scope: Scope, annotation: Any, metadata: Sequence[Any] = ()) -> None:
        from pydantic import BaseModel

        from planpact.actions.annotations.pydantic_schemas import Description

        cls = get_origin(annotation) or annotation
        self._annotation: Any = Annotated[annotation, *metadata] if metadata else annotation
        self._is_model = not metadata and isinstance(cls, type) and issubclass(cls, BaseModel)
        self._cls = cls if self._is_model or fields_of(cls) else None
        # Like any other dataclass, one of pydantic's is written with the names of its fields.
        self._by_alias = not any(
            each.serialization_alias or each.alias
            for each in getattr(cls, "__pydantic_fields__", {}).values()
            if fields_of(cls)
        )
        try:
            describe = cls.model_json_schema if self._is_model else self._adapter.json_schema
            self._description = Description(
                describe, output=scope.output, by_alias=self._by_alias, closed=hints.has_fields(cls)
            )
        except Exception as error:  # They have no common base.
            reason = str(error).partition("\n")[0]
            raise UsageError(f"pydantic cannot describe {annotation!r}: {reason}") from None
        prefix = f"{getattr(cls, '__name__', 'type')}{len(scope.definitions)}."
        schema, definitions = self._description.published(prefix)
        scope.definitions |= definitions
        scope.lost_fields += self._description.lost_fields
        super().__init__(scope, schema, is_plain=False)

    @cached_property
    def _adapter(self) -> Any:
        from pydantic import TypeAdapter
        from pydantic_core import SchemaError

        try:
            return TypeAdapter(self._annotation)
        except SchemaError:
            if self._cls:
                raise
            # A pattern with a lookahead, say. Outside a model, there is no config to ask for this.
            return TypeAdapter(self._annotation, config={"regex_engine": "python-re"})

    @cached_property
    def _reads_back(self) -> bool:
        from planpact.actions.annotations.pydantic_schemas import reads_back

        return reads_back(self._adapter.core_schema, is_validated=self._cls is not None)

    def read(self, value: Any) -> Any:
        options = self._description.rename_keys(value)
        if self._is_model:
            return self._annotation.model_validate_json(json.dumps(value), **options)
        return self._adapter.validate_json(json.dumps(value), **options)

    def write(self, value: Any) -> Any:
        """It is read back where that is sure to work, and where pydantic finds a wrong type."""
        is_doubted = False
        if self._cls and not isinstance(value, self._cls):
            written = self.scope.json_of(value)
        else:
            try:
                written = self._dump(value, "error")
            except ValueError:
                written, is_doubted = self._dump(value, False), True
        # What breaks the schema is left to that, for its message.
        if (is_doubted or self._reads_back) and self.compiled.accepts(self.scope.json_of(written)):
            try:
                self.read(thaw(written))
            except Exception as error:
                raise next(refusals(error, written)).as_not_json() from None
        return written

    def _dump(self, value: Any, warnings: Any) -> Any:
        options = {"mode": "json", "by_alias": self._by_alias, "warnings": warnings}
        if self._is_model:  # By its own class, so that a subclass's fields are not dropped.
            return value.model_dump(**options)
        return self._adapter.dump_python(value, **options)

    def may_write(self, value: Any) -> bool:
        return self._cls is None or isinstance(value, (self._cls, Mapping))


class Hooked(Codec):
    """pydantic's validators and serializers, around a type that is not pydantic's to convert."""

    def __init__(self, inner: Codec, hooks: Sequence[Any]) -> None:
        self._serializes = any(hasattr(each, "when_used") for each in hooks)
        schema = {} if self._serializes and inner.scope.output else inner.schema
        super().__init__(inner.scope, schema, is_plain=False)
        self._inner, self._hooks = inner, hooks

    @cached_property
    def _adapter(self) -> Any:
        from pydantic import PlainSerializer, PlainValidator, TypeAdapter

        read = PlainValidator(lambda it: self._inner.read(it))
        write = PlainSerializer(lambda it: thaw(self.scope.json_of(self._inner.unwritten(it))))
        return TypeAdapter(Annotated[Any, read, write, *self._hooks])

    def read(self, value: Any) -> Any:
        return self._adapter.validate_python(value)

    def write(self, value: Any) -> Any:
        if self._serializes:
            return self._adapter.dump_python(value, mode="json")
        written = self.scope.json_of(self._inner.unwritten(value))
        if self.compiled.accepts(written):
            self.read(thaw(written))
        return written

    def may_write(self, value: Any) -> bool:
        return self._inner.may_write(value)
