"""For each kind of annotation: its JSON Schema, and how its values are read and written."""

import json
from collections import abc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum
from typing import Any, NamedTuple

import attrs

from planpact.actions.annotations.constraints import Constraint
from planpact.actions.annotations.hints import fields_of
from planpact.actions.annotations.refusals import FieldError, Refusal, refusals
from planpact.actions.annotations.texts import TextForm, text_form
from planpact.actions.keys import Keys
from planpact.documents.problems import quote
from planpact.documents.schemas import Schema
from planpact.documents.values import NotJson, Snapshot, TooLarge, compact, same_value, thaw
from planpact.forking import cached_property

JsonSchema = dict[str, Any]
_TRIED: ContextVar[dict[Any, tuple[Any, Any]] | None] = ContextVar("tried", default=None)
"""While a union is written: for each union and part within it, that part and what came of it."""


class Caching:
    """What it has cached is made again in a worker process, and is not sent there."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }


class Scope(Caching):
    """What the codecs of one annotation share."""

    def __init__(self, *, output: bool) -> None:
        self.output = output
        """Whether its JSON comes from a handler, rather than goes to one."""
        self.definitions: dict[str, JsonSchema] = {}
        self.classes: dict[type, Codec] = {}
        """Those that the annotation names. An output may hold them anywhere, also under `Any`."""
        self.lost_fields: list[str] = []
        """Those that a class requires, and leaves out of its output."""

    @cached_property
    def converter(self) -> Any:
        """For cattrs, a codec can stand wherever a type does, as in `list[codec]`."""
        import cattrs

        converter = cattrs.Converter(prefer_attrib_converters=True)
        converter.register_structure_hook_func(
            lambda it: isinstance(it, Codec), lambda value, codec: codec.read(value)
        )
        return converter

    def lower(self, value: object) -> object:
        """Takes a value one level closer to JSON, for `Snapshot`."""
        if type(value) is Unwritten:
            codec, value = value.codec, value.value
        elif known := [self.classes[it] for it in type(value).__mro__ if it in self.classes]:
            codec = known[0]
            if isinstance(codec, Text) and (form := text_form(type(value))):
                return form.show(value)  # Here nothing says that a datetime should be a date.
        else:
            return NotImplemented
        try:
            return codec.write(value)
        except (NotJson, MemoryError, RecursionError):
            raise
        except Exception as error:  # A validator's or a serializer's.
            raise next(refusals(error, value)).as_not_json() from None

    def json_of(self, value: object) -> Any:
        return Snapshot(value, lower=self.lower).value


class Unwritten:
    """A part of an output, with its codec. `Snapshot` comes to it, within its limits."""

    __slots__ = ("codec", "value")

    def __init__(self, codec: "Codec", value: object) -> None:
        self.codec, self.value = codec, value


class Codec(Caching):
    """As it is, this is the codec of `Any`."""

    def __init__(self, scope: Scope, schema: JsonSchema, *, is_plain: bool = True) -> None:
        self.scope, self.schema = scope, schema
        self.is_plain = is_plain
        """Whether its values are JSON already, so that `write` has nothing to do."""

    def read(self, value: Any) -> Any:
        """`value` must fit the schema, and may be changed. Raises if it still will not do."""
        return value

    def write(self, value: Any) -> Any:
        """One level of it. A value of another type is given back, for the schema to judge."""
        return value

    def may_write(self, value: Any) -> bool:
        """False only if it is surely of another type. A union asks this of its members."""
        return True

    def unwritten(self, value: Any) -> Any:
        return value if self.is_plain else Unwritten(self, value)

    @cached_property
    def compiled(self) -> Schema:
        return Schema(self.whole_schema)

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.whole_schema)

    @property
    def whole_schema(self) -> JsonSchema:
        definitions = self.scope.definitions
        return {**self.schema, "$defs": definitions} if definitions else self.schema


class Reference(Codec):
    """To a class or an alias from inside itself. `target` is set once that has been built."""

    target: Codec

    def __init__(self, scope: Scope, name: str) -> None:
        super().__init__(scope, {"$ref": f"#/$defs/{name}"}, is_plain=False)
        self.name, self.is_used = name, False

    def read(self, value: Any) -> Any:
        return self.target.read(value)

    def write(self, value: Any) -> Any:
        return self.target.unwritten(value)

    def may_write(self, value: Any) -> bool:
        return self.target.may_write(value)


class Scalar(Codec):
    """Of a JSON type, or of a subclass of `str`, `int` or `float`."""

    def __init__(self, scope: Scope, cls: type, json_type: str) -> None:
        super().__init__(scope, {"type": json_type})
        self.cls = cls

    def read(self, value: Any) -> Any:
        return value if type(value) is self.cls or self.cls is type(None) else self.cls(value)

    def may_write(self, value: Any) -> bool:
        return (
            value is None if self.cls is type(None) else isinstance(value, str | int | float | Enum)
        )


class Choice(Codec):
    """Of an enum or a `Literal`."""

    def __init__(self, scope: Scope, options: Sequence[tuple[Any, Any]], enum: Any = None) -> None:
        """Each option is a value and its JSON."""
        super().__init__(scope, {"enum": [thaw(written) for _, written in options]})
        self._options, self._enum = options, enum

    def read(self, value: Any) -> Any:
        for option, written in self._options:
            if same_value(written, value):
                return option
        if self._enum:
            return self._enum(value)  # A given schema may let in what its `_missing_` takes.
        raise ValueError(f"{quote(value)} is none of its choices")


class Text(Codec):
    def __init__(self, scope: Scope, cls: type, form: TextForm) -> None:
        super().__init__(scope, {"type": "string", **form.keywords}, is_plain=False)
        self.cls, self._form = cls, form

    def read(self, value: Any) -> Any:
        try:
            return self._form.parse(self.cls, value)
        except Exception:  # Each parser has its own, and none says what to write.
            raise ValueError(f"expected {self._form.expected}, found {quote(value)}") from None

    def write(self, value: Any) -> Any:
        """It is read back: a `datetime` is an instance of `date`, and a string may say anything."""
        text = self._form.show(value) if isinstance(value, self.cls) else self.scope.json_of(value)
        if isinstance(text, str):
            self.read(text)
        return text

    def may_write(self, value: Any) -> bool:
        return isinstance(value, self.cls | str)


class Items(Codec):
    """Of a list, a set or any other collection of one type. `origin` is one that cattrs builds."""

    def __init__(self, scope: Scope, origin: Any, item: Codec) -> None:
        self._is_set = issubclass(origin, abc.Set)
        schema: JsonSchema = {"type": "array", "items": item.schema}
        schema |= {"uniqueItems": True} if self._is_set else {}
        is_plain = item.is_plain and origin in (list, tuple, abc.Sequence, abc.MutableSequence)
        super().__init__(scope, schema, is_plain=is_plain)
        self._origin, self._item = origin, item

    @cached_property
    def _type(self) -> Any:
        return self._origin[(self._item, ...) if self._origin is tuple else self._item]

    def read(self, value: Any) -> Any:
        return self.scope.converter.structure(value, self._type)

    def write(self, value: Any) -> Any:
        if not self.may_write(value):
            return value
        if isinstance(value, abc.Set):  # In an order that is the same in every process.
            are_numbers = all(isinstance(each, int | float) for each in value)
            value = sorted(value, key=None if are_numbers else str)
        return list(map(self._item.unwritten, value))

    def may_write(self, value: Any) -> bool:
        if isinstance(value, str | bytes | bytearray | abc.Mapping):
            return False
        return isinstance(value, (list, tuple, abc.Set if self._is_set else self._origin))


class AnyItems(Items):
    """Of an `Iterable` or a `Collection`, which is read as a list."""

    def __init__(self, scope: Scope, item: Codec) -> None:
        super().__init__(scope, list, item)
        self.is_plain = False

    def may_write(self, value: Any) -> bool:
        return super().may_write(value) or isinstance(value, abc.Set | abc.ValuesView | range)


class Positions(Codec):
    """Of a tuple of fixed length. A named one may leave out the items that have defaults."""

    def __init__(self, scope: Scope, items: Sequence[Codec], named: Any = None) -> None:
        least = len(items) - (len(named._field_defaults) if named else 0)
        schema: JsonSchema = {"type": "array"}
        schema |= {"prefixItems": [each.schema for each in items]} if items else {}
        schema |= {"minItems": least, "maxItems": len(items)}
        super().__init__(scope, schema, is_plain=all(each.is_plain for each in items))
        self._items, self._named = tuple(items), named

    def read(self, value: Any) -> Any:
        origin: Any = tuple
        items = self._items[: len(value)] if self._named else self._items
        built = self.scope.converter.structure(value, origin[items]) if items else ()
        return self._named(*built) if self._named else built

    def write(self, value: Any) -> Any:
        if not self.may_write(value):
            return value
        written = [item.unwritten(each) for item, each in zip(self._items, value, strict=False)]
        return [*written, *value[len(written) :]]

    def may_write(self, value: Any) -> bool:
        return isinstance(value, list | tuple)


_KEY_PATTERNS = {
    "integer": ("an integer", r"^-?(0|[1-9][0-9]*)$"),
    "number": ("a number", r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$"),
    "boolean": ("true or false", "^(true|false)$"),
    "null": ("null", "^null$"),
}


def key_schema(schema: JsonSchema) -> JsonSchema:
    """Of the text that such a value has as a key. Raises NotJson for a list or an object."""
    options, kind = schema.get("enum", ()), str(schema.get("type"))
    if kind in ("array", "object") or any(isinstance(each, list | dict) for each in options):
        raise NotJson("a key must be a string, a number, a boolean or None")
    if options:
        return {"enum": [it if isinstance(it, str) else compact(it) for it in options]}
    if "anyOf" in schema:
        return {"anyOf": list(map(key_schema, schema["anyOf"]))}
    if kind not in _KEY_PATTERNS:
        return schema
    return {"title": _KEY_PATTERNS[kind][0], "pattern": _KEY_PATTERNS[kind][1]}


class Key(Codec):
    """JSON's keys are strings, so a number, a boolean or None is written as its JSON text."""

    def __init__(self, scope: Scope, inner: Codec) -> None:
        super().__init__(scope, key_schema(inner.schema), is_plain=False)
        self._inner = inner

    def read(self, value: Any) -> Any:
        if not self._inner.compiled.accepts(value):
            with suppress(ValueError):
                value = json.loads(value)
        for problem in self._inner.compiled.problems(value, ""):
            raise ValueError(f"as a key, {problem.message}")
        return self._inner.read(value)

    def write(self, value: Any) -> str:
        written = self.scope.json_of(self._inner.unwritten(value))
        return written if isinstance(written, str) else compact(written)


class Members(Codec):
    """Of a mapping. `key` is None where keys are plain strings; `make` is given the dict."""

    def __init__(
        self, scope: Scope, make: Callable[[Any], Any], key: Key | None, member: Codec
    ) -> None:
        schema: JsonSchema = {"type": "object"}
        schema |= {"propertyNames": key.schema} if key else {}
        schema |= {"additionalProperties": member.schema} if member.schema else {}
        super().__init__(scope, schema, is_plain=member.is_plain and not key)
        self._make, self._key, self._member = make, key, member

    @cached_property
    def _type(self) -> Any:
        origin: Any = dict
        return origin[self._key or Any, self._member]

    def read(self, value: Any) -> Any:
        built = self.scope.converter.structure(value, self._type)
        _check_none_is_lost(built, value)
        return self._make(built)

    def write(self, value: Any) -> Any:
        if not self.may_write(value):
            return value
        keys = list(map(self._key.write, value) if self._key else value)
        if self._key:
            _check_none_is_lost(set(map(self._key.read, keys)), value)
        return dict(zip(keys, map(self._member.unwritten, value.values()), strict=True))

    def may_write(self, value: Any) -> bool:
        return isinstance(value, abc.Mapping)


def _check_none_is_lost(keys: abc.Sized, source: Mapping[Any, Any]) -> None:
    if len(keys) < len(source):
        raise ValueError("two of its keys mean the same, so one would be lost")


class Field(NamedTuple):
    name: str
    codec: Codec
    is_required: bool
    in_init: bool = True
    is_stored: bool = True
    """False for a dataclass's `InitVar`."""


class Keyed(Codec):
    """Of a `TypedDict`."""

    def __init__(self, scope: Scope, fields: Sequence[Field]) -> None:
        schema = {
            "type": "object",
            "properties": {each.name: each.codec.schema for each in fields},
            "required": [each.name for each in fields if each.is_required],
            "additionalProperties": False,
        }
        super().__init__(scope, schema, is_plain=all(each.codec.is_plain for each in fields))
        self._fields = fields
        self._codecs = {each.name: each.codec for each in fields}

    def read(self, value: Any) -> Any:
        # cattrs writes keys into Python source, and these can be any text.
        for name, member in value.items():
            if name in self._codecs:
                with _at_field(name):
                    value[name] = self._codecs[name].read(member)
        return value

    def write(self, value: Any) -> Any:
        if not isinstance(value, abc.Mapping):
            return value
        codecs = self._codecs
        return {
            key: codecs[key].unwritten(it) if key in codecs else it for key, it in value.items()
        }

    def may_write(self, value: Any) -> bool:
        return isinstance(value, abc.Mapping)


@contextmanager
def _at_field(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise FieldError(name) from error


class Record(Keyed):
    """Of an attrs class or a dataclass. A handler may also return a dict in its place."""

    def __init__(self, scope: Scope, cls: type, fields: Sequence[Field]) -> None:
        super().__init__(scope, [each for each in fields if each.is_stored or not scope.output])
        self.is_plain, self.cls = False, cls
        self._set_later = {each.name: each.codec for each in fields if not each.in_init}

    @cached_property
    def _structure(self) -> Callable[[Any, Any], Any]:
        from cattrs.gen import make_dict_structure_fn_from_attrs

        taken = {each.name: each for each in self._fields if each.in_init}
        described = self.cls
        if not attrs.has(described):
            stand_ins = {
                name: attrs.field(default=attrs.NOTHING if it.is_required else None, alias=name)
                for name, it in taken.items()
            }
            described = attrs.make_class("Fields", stand_ins, init=False, kw_only=True)
        # cattrs gives a converter the JSON as it is. One such as `tuple` needs its items built.
        attributes = [
            each.evolve(type=taken[each.name].codec, converter=self._converters.get(each.name))
            for each in attrs.fields(described)
            if each.name in taken
        ]
        variables = {each.__name__: Any for each in getattr(self.cls, "__parameters__", ())}
        return make_dict_structure_fn_from_attrs(
            attributes, self.cls, self.scope.converter, variables, _cattrs_use_linecache=False
        )

    @cached_property
    def _converters(self) -> dict[str, Any]:
        found = {each.name: getattr(each, "converter", None) for each in fields_of(self.cls)}
        collections = None, tuple, list, set, frozenset, dict
        return {name: it for name, it in found.items() if it not in collections}

    def read(self, value: Any) -> Any:
        later = self._set_later.keys() & value.keys()
        built = self._built(thaw(value) if later else value)
        for name in later:
            # The class would make it anew, and an undo needs the id that its action returned.
            with _at_field(name):
                member = self._set_later[name].read(thaw(value[name]))
                if not self.scope.output:
                    self._check_not_computed(name, member, built, value)
            object.__setattr__(built, name, member)
        return built

    def _built(self, value: Any) -> Any:
        converted = self._converters.keys() & self._codecs.keys() & value.keys()
        try:
            built = self._structure(value, self.cls)
        except Exception:
            # An attrs converter runs inside the constructor, so its error names no field.
            super().read({name: value[name] for name in converted})
            raise
        for name in converted:
            codec, member = self._codecs[name], getattr(built, name)
            for each in codec.members if isinstance(codec, Union) else [codec]:
                if isinstance(each, Constrained) and each.may_write(member):
                    with _at_field(name):
                        each.checked(member, value[name])
        return built

    def _check_not_computed(self, name: str, given: Any, built: Any, value: Any) -> None:
        """A plan may bring back a random id, but not overrule a total that the class works out."""
        (field,) = (each for each in fields_of(self.cls) if each.name == name)
        has_factory = callable(getattr(field, "default_factory", None)) or hasattr(
            field.default, "factory"
        )
        own = getattr(built, name, given)
        if has_factory or own == given or own == field.default:
            return
        if own == getattr(self._built(thaw(value)), name):
            raise ValueError(f"{self.cls.__name__} works this field out, and finds another value")

    def write(self, value: Any) -> Any:
        if isinstance(value, self.cls):  # A subclass's own fields are not dropped.
            value = {each.name: getattr(value, each.name) for each in fields_of(type(value))}
        return super().write(value)

    def may_write(self, value: Any) -> bool:
        return isinstance(value, (self.cls, abc.Mapping))


class Union(Codec):
    """`members` are in the order in which they are tried."""

    def __init__(self, scope: Scope, members: Sequence[Codec]) -> None:
        schema = {"anyOf": [each.schema for each in members]}
        super().__init__(scope, schema, is_plain=all(each.is_plain for each in members))
        # A float would take what belongs to an int, and a datetime what belongs to a date.
        self.members = sorted(members, key=lambda each: each.schema.get("type") == "number")
        formats = [each.schema.get("format") for each in self.members]
        if "date" in formats and "date-time" in formats[: (at := formats.index("date"))]:
            self.members.insert(formats.index("date-time"), self.members.pop(at))

    def read(self, value: Any) -> Any:
        """By the first member that can read all of it.

        An output was written by one of them, so there the first that writes it back is preferred.
        """
        fitting = [each for each in self.members if each.compiled.accepts(value)]
        if len(fitting) == 1:
            return fitting[0].read(value)
        if isinstance(value, dict | list):
            fitting.sort(key=lambda it: sum(1 for _ in it.keys.unknown_in(value)))
        readings, errors = [], []
        for member in fitting:
            try:
                reading = member.read(thaw(value))
            except Exception as error:
                errors.append(error)
                continue
            if not self.scope.output or self._gives(member, reading, value):
                return reading
            readings.append(reading)
        if readings:
            return readings[0]
        raise errors[0] if errors else ValueError(self.compiled.problems(value, "")[0].message)

    def _gives(self, member: Codec, reading: Any, value: Any) -> bool:
        try:
            return compact(self.scope.json_of(member.unwritten(reading))) == compact(value)
        except NotJson:
            return False

    def write(self, value: Any) -> Any:
        candidates = [each for each in self.members if each.may_write(value)] or self.members
        if len(candidates) == 1:
            return candidates[0].unwritten(value)
        # Each member that is tried writes the same parts, so unions in unions must remember them.
        tried, key = _TRIED.get() or {}, (id(self), id(value))
        if key not in tried:
            tried[key], token = (value, Refusal((), "it holds itself")), _TRIED.set(tried)
            try:
                tried[key] = value, self._by_first_that_fits(candidates, value)
            finally:
                _TRIED.reset(token)
        if isinstance(outcome := tried[key][1], Refusal):
            raise outcome.as_not_json()
        return outcome

    def _by_first_that_fits(self, candidates: Sequence[Codec], value: Any) -> Any:
        """If none does: the first refusal, or else what the schema will find fault with."""
        refused, misfits = [], []
        for member in candidates:
            try:
                written = self.scope.json_of(member.unwritten(value))
            except TooLarge:  # The limit that counts is the host's.
                return member.unwritten(value)
            except NotJson as error:
                refused.append(Refusal(tuple(reversed(error.inner_first)), error.reason))
                continue
            if member.compiled.accepts(written):
                return written
            misfits.append(written)
        return [*refused, *misfits][0]

    def may_write(self, value: Any) -> bool:
        return any(each.may_write(value) for each in self.members)


class Constrained(Codec):
    """Each constraint is in the schema if it can be. All are checked, as a schema may be given."""

    def __init__(self, inner: Codec, constraints: Sequence[Constraint]) -> None:
        schema = dict(inner.schema)
        # The length of bytes is not that of their text, and a class has no length at all.
        json_type = None if isinstance(inner, Text | Record) else schema.get("type")
        for each in constraints:
            if (keyword := each.keyword(json_type)) in schema:
                schema["allOf"] = [*schema.get("allOf", ()), {keyword: each.limit}]
            elif keyword:
                schema[keyword] = each.limit
        super().__init__(inner.scope, schema, is_plain=inner.is_plain and not constraints)
        self._inner, self._constraints = inner, constraints

    def read(self, value: Any) -> Any:
        return self.checked(self._inner.read(value), value)

    def write(self, value: Any) -> Any:
        if not isinstance(self._inner, Text):
            return self._inner.unwritten(self.checked(value, value))
        self.read(text := self._inner.write(value))
        return text

    def checked(self, value: Any, shown: Any) -> Any:
        try:
            for each in self._constraints:
                each.check(value, must_apply=isinstance(self._inner, Text))
        except ValueError as error:
            found = f", found {quote(shown)}" if isinstance(shown, str | int | float) else ""
            raise ValueError(f"{error}{found}") from None
        return value

    def may_write(self, value: Any) -> bool:
        return self._inner.may_write(value)
