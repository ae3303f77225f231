"""What an action says of itself, which is all that checking and scheduling need."""

from collections.abc import Collection, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

from attrs import evolve, field, frozen

from planpact.documents.problems import Problem
from planpact.documents.schemas import Schema
from planpact.documents.subschemas import digest, walk, without_prose
from planpact.expressions.shapes import Shape, of_schema
from planpact.generated.errors import ErrorCode

UNDO_SUFFIX = ":undo"
"""An action that declares an undo brings a second action, with this after its name."""


@frozen(eq=False)
class Declaration:
    name: str
    payload_schema: Schema
    output_schema: Schema
    idempotent: bool
    undo: Literal["declared", "needless"] | None = field(default=None, kw_only=True)
    estimate: Decimal = field(default=Decimal(0), kw_only=True)

    @cached_property
    def fingerprint(self) -> Mapping[str, Any]:
        """What a journal records of it."""
        return {
            "payload_schema": digest(without_prose(self.payload_schema.source)),
            "output_schema": digest(without_prose(self.output_schema.source)),
            "idempotent": self.idempotent,
            **({"undo": self.undo} if self.undo else {}),
        }

    @cached_property
    def payload_shape(self) -> Shape:
        return of_schema(self.payload_schema.source)

    @cached_property
    def output_shape(self) -> Shape:
        return of_schema(self.output_schema.source)

    @cached_property
    def output_keys(self) -> frozenset[str]:
        """Every key that the output's schema names, at any depth."""
        subschemas = walk(self.output_schema.source)
        return frozenset(key for _, each in subschemas for key in each.get("properties", ()))

    def surely_takes(self, payload: Mapping[str, Any]) -> bool:
        """A quick way to know that it has no problems. False says nothing."""
        return self.payload_schema.accepts(payload)

    def payload_problems(
        self, payload: Mapping[str, Any], at: str = "", unknown: Collection[str] = ()
    ) -> list[Problem]:
        """`unknown` points at the values that are yet to be filled in."""
        problems = self.payload_schema.problems(payload, ErrorCode.INVALID_PAYLOAD, at, unknown)
        return [evolve(each, message=f"{self.name}: {each.message}") for each in problems]


EXECUTE_PLAN = Declaration(
    "execute_plan",
    Schema(
        {
            "description": "Runs a plan as an execution of its own, and gives its outputs.",
            "type": "object",
            "additionalProperties": False,
            "required": ["plan"],
            "properties": {
                "plan": {
                    "description": "The plan itself, or the path of its file in the workspace.",
                    "type": ["object", "string"],
                },
                "inputs": {"type": "object"},
            },
        }
    ),
    Schema({"type": "object"}),
    idempotent=False,
)
"""It has no handler: the executor itself runs the child."""
