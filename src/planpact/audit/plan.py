"""The auditor's own reading of a plan, from the specs. It shares none of the executor's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from planpact.expressions.errors import ExpressionError
from planpact.expressions.templates import Blank, Place, bare_formula, blanks_in

Document = Mapping[str, Any]
CHILD = "execute_plan"


class Field(NamedTuple):
    """A value as it was written, and the strings in it that hold expressions."""

    value: Any
    blanks: Sequence[Blank] = ()

    def names_under(self, root: str) -> Iterator[str]:
        paths = (it.path for b in self.blanks for f in b.formulas for it in f.references)
        return (path[1] for path in paths if path[0] == root and len(path) > 1)


class Step(NamedTuple):
    position: int
    id: str
    action: str
    source: Document
    needs: Sequence[str]
    after: Sequence[str]
    fields: Mapping[str, Field]
    on_failure: str
    retry: Document

    @property
    def approval(self) -> Document | None:
        given = self.source.get("approval", False)
        return {} if given is True else None if given is False else given


class Plan:
    """`source` fits its schema. Raises ExpressionError."""

    def __init__(self, source: Document, definitions: Document) -> None:
        fields = definitions["fields"]["$defs"]
        self.source = source
        self.version = int(source["version"])
        self.default_timeout_ms: int = fields["plan"]["properties"]["timeout_ms"]["default"]
        self.timeout_ms: int = source.get("timeout_ms", self.default_timeout_ms)
        self.max_parallel: int = source.get("max_parallel", 16)
        self._once = _defaults(fields["retry"])
        policy = _defaults(fields["retry_policy"]) | (source.get("retry_policy") or {})
        self.listed_codes: list[str] = policy["retryable_error_codes"]
        self._under_policy = self._once | policy | {"codes": self.listed_codes}
        self.outputs = _templated(source.get("outputs", {}))
        self.steps = [self._step(*each) for each in enumerate(source["steps"])]

    def _step(self, position: int, source: Document) -> Step:
        policy, needs = source.get("on_failure", "halt"), source.get("depends_on", [])
        if self.version == 1:
            fields = {"payload": Field(source["payload"])}
            retry = self._under_policy if policy == "retry" else self._once
        else:
            fields = dict(_fields_of(source))
            own = source.get("retry", self.source.get("retry"))
            retry = self._once | own if own else self._once
        after = [each for each in source.get("after", ()) if each not in needs]
        reads = {name for each in fields.values() for name in each.names_under("steps")}
        needs = list({*needs, *(reads - {*after, source["id"]})})
        return Step(
            position, source["id"], source["action"], source, needs, after, fields, policy, retry
        )


def _defaults(schema: Document) -> dict[str, Any]:
    return {key: each["default"] for key, each in schema["properties"].items() if "default" in each}


def _fields_of(step: Document) -> Iterator[tuple[str, Field]]:
    yield "payload", _payload(step)
    for name in "when", "for_each":
        if name in step:
            yield name, _bare(step[name])
    if isinstance(approval := step.get("approval"), dict):
        yield "approval.when", _bare(approval.get("when", True))
        yield "approval.message", _templated(approval.get("message"))
    if "undo" in step:
        yield "undo", _payload(step["undo"])


def _payload(call: Document) -> Field:
    """An inline child's templates are the child's."""
    payload = call.get("payload", {})
    is_inline = call["action"] == CHILD and isinstance(payload.get("plan"), dict)
    return Field(payload, _templated({**payload, "plan": None} if is_inline else payload).blanks)


def _templated(value: Any) -> Field:
    def refuse(place: Place, error: ExpressionError) -> None:
        raise error

    return Field(value, list(blanks_in(value, refuse)))


def _bare(value: Any) -> Field:
    """An expression with or without its braces, or the value itself."""
    if not isinstance(value, str):
        return _templated(value)
    return Field(value, [Blank((), (bare_formula(value),))])
