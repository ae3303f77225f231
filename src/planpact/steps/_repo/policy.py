"""The policy file of the change gates."""

import hashlib
import io
from typing import Any

from pathspec import GitIgnoreSpec

from planpact import InvalidDocument, StepContext, StepError
from planpact.documents.reading import read_stream
from planpact.documents.schemas import Schema
from planpact.documents.values import MAX_DOCUMENT_BYTES
from planpact.steps import _disk as disk
from planpact.steps._repo.documents import Gate
from planpact.steps._repo.git import Span
from planpact.steps._workspace import Workspace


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
        paths, file = self.span.paths(), workspace.resolve(gate.policy)
        name = workspace.name_of(file)
        if (data := self.span.before(name)) is None:
            with disk.explained(gate.policy):
                data = disk.read(file, gate.policy, MAX_DOCUMENT_BYTES, step)
        self.digest = hashlib.sha256(data).hexdigest()
        self._rules = _checked(data, gate.policy)
        self.commits: dict[str, Any] = self._rules.get("commits", {})
        self.tier: int = gate.tier
        self.raised_by: str | None = None
        for rule in self._rules.get("sensitive", ()):
            try:
                matches = GitIgnoreSpec.from_lines(rule["paths"]).match_file
            except ValueError as error:
                raise StepError("BAD_POLICY", f"{gate.policy}: {error}") from None
            if rule["tier"] > self.tier and (path := next(filter(matches, paths), None)):
                self.tier, self.raised_by = int(rule["tier"]), path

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
