"""The policy file of the change gates."""

import hashlib
import io
from typing import Any

from planpact import InvalidDocument, StepContext, StepError
from planpact.documents.reading import read_stream
from planpact.documents.schemas import Schema
from planpact.documents.values import MAX_DOCUMENT_BYTES
from planpact.steps._shared import disk
from planpact.steps._shared.workspace import Workspace
from planpact.steps.repo._differences import FETCH_SUBMODULE
from planpact.steps.repo._documents import Gate
from planpact.steps.repo._sensitive import Sensitive
from planpact.steps.repo._span import Span


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    closed = {"type": "object", "additionalProperties": False}
    return closed | {"properties": properties, "required": list(required)}


_NAMES = {"type": "array", "items": {"type": "string", "pattern": "\\S"}}
_FLAG = {"type": "boolean"}
_TIER = _object({"controls": _NAMES, "sections": _NAMES})
_SENSITIVE = _object({"paths": _NAMES, "tier": {"enum": [1, 2, 3]}}, "paths", "tier")
_SCHEMA = _object(
    {
        "tiers": _object(dict.fromkeys("0123", _TIER)),
        "sensitive": {"type": "array", "items": _SENSITIVE},
        "commits": _object({"allow_empty": _FLAG, "allow_repeats": _FLAG, "exempt": _NAMES}),
    },
    "tiers",
)


class Policy:
    """As it applies to one change. That is as the change found it, if it was there then."""

    def __init__(self, workspace: Workspace, gate: Gate, step: StepContext) -> None:
        self.span = Span(workspace.root, gate.range)
        file = workspace.resolve(gate.policy)
        data = self.span.before(gate.policy)
        if data is None and (data := self.span.before(str(file))) is None:
            with disk.explained(gate.policy):
                data = disk.read(file, gate.policy, MAX_DOCUMENT_BYTES, step)
        self.digest = hashlib.sha256(data).hexdigest()
        self._rules = _checked(data, gate.policy)
        self.commits: dict[str, Any] = self._rules.get("commits", {})
        # With three dots such a range is empty, as for a branch that has no commit of its own.
        may_be_behind = self.span.dots == "..." and self.commits.get("allow_empty")
        if not may_be_behind and self.span.runs_backwards():
            message = (
                f"{gate.range} runs backwards, so it has no commit to judge; put the base first"
            )
            raise StepError("BAD_RANGE", message)
        self.tier: int = gate.tier
        self.raised_by: str | None = None
        self.doubt: str | None = None
        """Why the tier is that of what may have changed, and how to find out what did."""
        self._raise_tier(gate.policy)

    def _raise_tier(self, name: str) -> None:
        changes = self.span.touched()
        try:
            listed = self._rules.get("sensitive", ())
            rules = [(int(each["tier"]), Sensitive(each["paths"])) for each in listed]
        except ValueError as error:
            raise StepError("BAD_POLICY", f"{name}: {error}") from None
        for tier, sensitive in rules:
            if tier > self.tier and (path := sensitive.first_in(changes)):
                self.tier, self.raised_by = tier, path
        for tier, sensitive in rules:
            if tier > self.tier and (path := sensitive.first_hidden_in(changes)):
                self.tier, self.raised_by = tier, path
                self.doubt = (
                    f"what changed in the submodule {path} cannot be seen, so it counts as"
                    f" sensitive: meet tier {tier}, or {FETCH_SUBMODULE}"
                )

    def required(self, what: str) -> list[str]:
        """A tier needs all that those below it need."""
        tiers = (self._rules["tiers"].get(str(each), {}) for each in range(self.tier + 1))
        return list(dict.fromkeys(name for each in tiers for name in each.get(what, ())))


def _checked(data: bytes, name: str) -> dict[str, Any]:
    try:
        document = read_stream(io.BytesIO(data), name)
        if problems := Schema(_SCHEMA).problems(document.value, "BAD_POLICY"):
            raise InvalidDocument(document.locate(problems))
    except InvalidDocument as error:
        raise StepError("BAD_POLICY", "; ".join(map(str, error.problems))) from None
    return dict(document.value)
