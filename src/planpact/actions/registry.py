"""The actions that an executor can run."""

import inspect
import sys
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Literal, TypeVar

from attrs import frozen

from planpact.actions.annotations import Derivation
from planpact.actions.conversion import explain_refusal
from planpact.actions.declaration import EXECUTE_PLAN, Declaration
from planpact.actions.handler import Handler, Signature, invalid_output, is_async
from planpact.actions.outcomes import Failure, Output
from planpact.actions.secrets import Secrets
from planpact.documents.problems import Problem, shorten
from planpact.documents.schemas import InvalidSchema, Schema
from planpact.documents.values import NotJson, Snapshot, valid_text
from planpact.exceptions import UsageError
from planpact.generated.errors import ErrorCode

F = TypeVar("F", bound=Callable[..., Any])
JsonSchema = Mapping[str, Any] | bool


@frozen(eq=False)
class Action(Declaration):
    handler: Handler
    runs_in: Literal["task", "thread", "process"]

    def payload_problems(
        self, payload: Mapping[str, Any], at: str = "", unknown: Collection[str] = ()
    ) -> list[Problem]:
        problems = super().payload_problems(payload, at, unknown)
        if problems or unknown or self.handler.payload_type is None:
            return problems
        try:
            self.handler.argument(payload)
        except Exception as error:  # The payload class's own validators.
            message = f"{self.name}: {shorten(valid_text(explain_refusal(error)), 300)}"
            return [Problem(ErrorCode.INVALID_PAYLOAD, at, message)]
        return []

    def judge(self, outcome: Output | Failure, secrets: Secrets) -> Output | Failure:
        """With secrets masked. An output that breaks the output schema is a failure."""
        if isinstance(outcome, Failure):
            return secrets.mask_failure(outcome)
        masked = secrets.mask_output(outcome, self.output_keys)
        if self.output_schema.accepts(outcome.value):
            return masked
        # A message quotes only the start of a value, so it is worded from the masked one.
        for first in self.output_schema.problems(masked.value, ""):
            return invalid_output(first.path, first.message)
        return invalid_output("", "a value that holds a secret breaks the schema")


class Actions:
    """A registry of actions. Iterating gives their names, and `a | b` gives a new registry."""

    def __init__(self) -> None:
        self._by_name: dict[str, Action] = {}

    def register(
        self,
        name: str,
        *,
        payload_schema: JsonSchema | None = None,
        output_schema: JsonSchema | None = None,
        idempotent: bool = False,
        isolation: Literal["thread", "process"] | None = None,
    ) -> Callable[[F], F]:
        """A decorator that registers a handler, `(payload)` or `(payload, step)`, unchanged.

        A schema that is not given comes from the handler's annotations. An async handler runs on
        the event loop and a plain one on a thread; `isolation="process"` runs either in a worker
        that a timeout kills.
        """
        if not isinstance(name, str) or not 1 <= len(name) <= 100 or not name.isprintable():
            raise UsageError(f"an action's name is 1 to 100 printable characters, not {name!r}")
        if isolation not in (None, "thread", "process"):
            raise UsageError(f'isolation is "thread" or "process", not {isolation!r}')

        def decorator(function: F) -> F:
            try:
                if isolation == "thread" and is_async(function):
                    raise UsageError("an async handler runs on the event loop, not on a thread")
                handler, schemas = _inspect(
                    function, payload_schema, output_schema, sys._getframe(1).f_locals
                )
            except (UsageError, NameError) as error:
                raise UsageError(f'action "{name}": {error}') from None
            runs_in: Any = isolation or ("task" if is_async(function) else "thread")
            self._add(Action(name, *schemas, bool(idempotent), handler, runs_in))
            return function

        return decorator

    def _add(self, action: Action) -> None:
        if self._by_name.setdefault(action.name, action) is not action:
            raise UsageError(f'action "{action.name}" is registered twice')

    def __or__(self, other: "Actions") -> "Actions":
        if not isinstance(other, Actions):
            return NotImplemented
        both = Actions()
        for action in (*self._by_name.values(), *other._by_name.values()):
            both._add(action)
        return both

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __repr__(self) -> str:
        return f"<Actions: {', '.join(self)}>"


def registered(actions: Actions) -> Mapping[str, Declaration]:
    """The registry's live contents and the contract's own action, for the layers above."""
    own: Any = actions._by_name
    return ChainMap(own, {EXECUTE_PLAN.name: EXECUTE_PLAN})


def _inspect(
    function: Callable[..., Any],
    payload_schema: JsonSchema | None,
    output_schema: JsonSchema | None,
    names: Mapping[str, Any],
) -> tuple[Handler, tuple[Schema, Schema]]:
    signature = Signature(function, names)
    payload_type = signature.payload_type()
    payload = _derive(payload_type, payload_schema, False, names)
    output = _derive(signature.output_type(), output_schema, True, names)
    if payload.schema.get("type", "object") != "object":
        raise UsageError(f"a payload is an object, so it cannot be {payload_type!r}")
    stays_dict = payload.schema in ({}, {"type": "object"})
    handler = Handler(
        function, signature.takes_step, None if stays_dict else payload_type, tuple(output.classes)
    )
    return handler, (
        _compile("payload_schema", payload.schema if payload_schema is None else payload_schema),
        _compile("output_schema", output.schema if output_schema is None else output_schema),
    )


def _derive(
    annotation: Any, given: JsonSchema | None, output: bool, names: Mapping[str, Any]
) -> Derivation:
    try:
        return Derivation(annotation, output=output, names=names)
    except UsageError as error:
        # With its schema given, a value that is plain JSON needs no annotation that we can read.
        if given is not None and (output or not inspect.isclass(annotation)):
            return Derivation(Any)
        advice = "use JSON types, attrs classes, dataclasses, TypedDicts or pydantic models"
        raise UsageError(f"{error}; {advice}") from None


def _compile(role: str, source: JsonSchema) -> Schema:
    if not isinstance(source, Mapping | bool):
        raise UsageError(f"{role} is a JSON Schema, not {source!r}")
    try:
        return Schema(Snapshot(source).value)
    except NotJson as error:
        raise UsageError(f"{role} is not JSON at {error.path}: {error.reason}") from None
    except InvalidSchema as error:
        raise UsageError(f"{role} is not a valid JSON Schema: {error}") from None
