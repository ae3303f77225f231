"""What is wrong with a context, on its own and for its plan."""

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import fields_dict

from planpact.contracts.runtime import Model, members, to_document
from planpact.documents.problems import MAX_SUGGESTIONS, Problem, did_you_mean, pointer, quote
from planpact.documents.values import NotJson, Snapshot, same_value, valid_text
from planpact.generated.contract import CONTRACT
from planpact.generated.errors import ErrorCode
from planpact.generated.models import ExecutionContext
from planpact.plans.checks import PlanCheck
from planpact.plans.context import DEFAULT_TIMEOUT_MS, field_of

CONTEXT = "/context"
"""Where a problem's path starts when it lies in the context. A plan has no such field."""


class ContextCheck:
    """A read-only copy of a context, less its plan and its environment's and secrets' values."""

    def __init__(self, given: object, plan: PlanCheck) -> None:
        self.document: Mapping[str, Any] = {}
        self.environment: dict[str, Any] | None = None
        self.secrets: dict[str, str] | None = None
        self._problems: list[Problem] = []
        self._check = plan
        self._plan = field_of(given, "plan")
        if not isinstance(given, Model | Mapping):
            self._refuse("", f"expected a context, found {type(given).__name__}")
            return
        source = members(given) if isinstance(given, Model) else dict(given)
        # The value of a field that is unknown is not kept: it may be the environment, misspelt.
        known = fields_dict(ExecutionContext).keys()
        source = {key: value if key in known else None for key, value in source.items()}
        if "plan" in source:
            source["plan"] = {"version": plan.version}
        if "environment" in source or plan.version == 2:
            self.environment = self._withhold(source, "environment")
        self.secrets = self._withhold(source, "secrets")
        for name, value in (self.secrets or {}).items():
            if not isinstance(value, str) or valid_text(value) != value:
                self._refuse(pointer(["secrets", name]), "a secret is a string of valid Unicode")
        try:
            self.document = Snapshot(source).value
        except NotJson as error:
            self._refuse(error.path, error.reason)
            return
        schema = CONTRACT.schema("context")
        for each in schema.problems(self.document, ErrorCode.INVALID_PAYLOAD, CONTEXT):
            if each.path == f"{CONTEXT}/inputs" and plan.version == 1:
                self._refuse("/inputs", "a version 1 plan takes no inputs")
            elif not f"{each.path}/".startswith(f"{CONTEXT}/plan/"):
                self._problems.append(each)

    def _withhold(self, source: dict[str, Any], name: str) -> dict[str, Any] | None:
        """Takes a mapping's values out of `source`. Of anything else, only the type is named."""
        if name not in source:
            return {}
        given, source[name] = source[name], {}
        if not isinstance(given, Mapping):
            self._refuse(f"/{name}", f"expected a mapping, found {type(given).__name__}")
            return None
        taken = dict(given)
        source[name] = dict.fromkeys(taken, "")
        return taken

    def _refuse(self, path: str, message: str) -> None:
        self._problems.append(Problem(ErrorCode.INVALID_PAYLOAD, CONTEXT + path, message))

    @property
    def inputs(self) -> Any:
        """With the plan's defaults, if they are an object."""
        given = self.document.get("inputs", {})
        return self._check.inputs.with_defaults(given) if isinstance(given, dict) else given

    def recorded(self) -> dict[str, Any]:
        kept = {key: value for key, value in self.document.items() if key != "plan"}
        kept["environment"] = list(kept.get("environment", ()))
        if "secrets" in kept:
            kept["secrets"] = list(kept["secrets"])
        return kept | {"inputs": self.inputs} if self._check.version == 2 else kept

    def shape(self) -> Iterator[Problem]:
        yield from self._problems
        if self.document and isinstance(given := self.document.get("inputs", {}), dict):
            yield from self._check.inputs.mismatches(given, f"{CONTEXT}/inputs")

    def other_plan(self, given: object) -> Iterator[Problem]:
        if self._plan is given or "plan" not in self.document:
            return
        check, other = self._check, PlanCheck(self._plan)
        # Compared with their defaults applied, where both are whole enough to have them.
        both = (check.plan, other.plan) if check.plan and other.plan else None
        if not same_value(*map(to_document, both or (check.document, other.document))):
            message = "the context's plan differs from the plan given"
            yield Problem(ErrorCode.INVALID_PAYLOAD, f"{CONTEXT}/plan", message)

    def too_little_time(self, now_ms: float) -> Iterator[Problem]:
        deadline, start = self.document.get("deadline_ms"), self.document.get("started_at")
        timeout = self._check.field("timeout_ms") or DEFAULT_TIMEOUT_MS
        if not isinstance(deadline, int | float):
            return
        if deadline <= now_ms:
            message = f"the deadline passed {int(now_ms - deadline)} ms ago"
        elif isinstance(start, int | float) and isinstance(timeout, int | float):
            if deadline - start >= timeout:
                return
            message = (
                f"the deadline allows {deadline - start} ms; the plan's timeout is {timeout} ms"
            )
        else:
            return
        yield Problem(ErrorCode.DEADLINE_EXCEEDED, f"{CONTEXT}/deadline_ms", message)

    def missing(self) -> Iterator[Problem]:
        """Keys of the environment, and secrets, that the plan or one written inside it needs."""
        for count, (path, field, key) in enumerate(self._missing()):
            names = self.document.get(field, ()) if count < MAX_SUGGESTIONS else ()
            message = (
                f"the environment has no key {quote(key)}"
                if field == "environment"
                else f"the secret {quote(key)} was not given"
            )
            yield Problem(
                ErrorCode.CONTEXT_MISSING, path, message, "error", did_you_mean(key, names)
            )

    def _missing(self) -> Iterator[tuple[str, str, str]]:
        for at, check, _ in self._check.family():
            required = check.field("context_requirements")
            for index, key in enumerate(required if isinstance(required, list) else ()):
                if (
                    isinstance(key, str)
                    and self.environment is not None
                    and key not in self.environment
                ):
                    yield f"{at}/context_requirements/{index}", "environment", key
            for name, path in check.flow.secrets.items():
                if self.secrets is not None and name not in self.secrets:
                    yield at + path, "secrets", name
