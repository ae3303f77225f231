"""An action that has a handler."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from attrs import frozen

from planpact.actions.conversion import explain_refusal
from planpact.actions.declaration import Declaration
from planpact.actions.handler import Handler, invalid_output
from planpact.actions.outcomes import Failure, Output
from planpact.actions.secrets import Secrets
from planpact.documents.problems import Problem, shorten
from planpact.documents.values import valid_text
from planpact.generated.errors import ErrorCode


@frozen(eq=False)
class Action(Declaration):
    handler: Handler
    runs_in: Literal["task", "thread", "process"]

    def surely_takes(self, payload: Mapping[str, Any]) -> bool:
        return self.handler.payload_type is None and self.payload_schema.accepts(payload)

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
        masked = secrets.mask_output(outcome, self.output_keys) if secrets.values else outcome
        if self.output_schema.accepts(outcome.value):
            return masked
        # A message quotes only the start of a value, so it is worded from the masked one.
        for first in self.output_schema.problems(masked.value, ""):
            return invalid_output(first.path, first.message)
        return invalid_output("", "a value that holds a secret breaks the schema")


@frozen(eq=False)
class UndoAction(Action):
    original: Action

    def surely_takes(self, payload: Mapping[str, Any]) -> bool:
        return False

    def payload_problems(
        self, payload: Mapping[str, Any], at: str = "", unknown: Collection[str] = ()
    ) -> list[Problem]:
        inner = [it.removeprefix("/payload") for it in unknown if it.startswith("/payload")]
        return super().payload_problems(payload, at, unknown) or self.original.payload_problems(
            payload["payload"], f"{at}/payload", inner
        )
