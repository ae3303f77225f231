"""What one journal claims of others: of its children, its rollback, and the run that it redrives.

A claim is a few named facts. It is held against those that the other journal shows of itself.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from planpact.audit.findings import Tally
from planpact.audit.links import Record
from planpact.audit.tracks import IN_FLIGHT, Course, Track
from planpact.documents.subschemas import digest

Facts = dict[str, Any]

_OUTCOMES = {"attempt_succeeded": "success", "attempt_partial": "partial"}


class Claim(NamedTuple):
    record: int
    clause: str
    execution_id: str
    part: str
    """The hash of a record, or "" for the execution as a whole."""
    facts: Facts | None
    """None if it was never begun, and so has no journal."""


def differences(claimed: Facts, shown: Mapping[str, Any]) -> Iterator[str]:
    """What either has withheld cannot differ."""
    for key in sorted(claimed.keys() & shown.keys()):
        if key == "end":
            agrees = shown[key] <= claimed[key]
        elif key == "inputs":  # The child adds its defaults.
            agrees = shown["given"].items() <= claimed[key].items() <= shown[key].items()
        else:
            agrees = shown[key] == claimed[key]
        if not agrees:
            yield key


class Relations:
    def __init__(self, opened: Record, tally: Tally) -> None:
        self.claims: list[Claim] = []
        self.shown: dict[str, Facts] = {"": {}}
        """By part."""
        self._opened, self._tally = opened, tally
        self._rollback: str | None = None
        self._lineage = {"parent": opened["execution_id"]}
        self._has_calls = self._may_inherit = True
        """Whether a redrive could cite its calls; and whether it could cite another's."""
        plan = {}
        if body := opened.get("body"):
            context, plan = body["context"], {"plan": digest(body["plan"])}
            parent = context.get("parent_execution_id")
            self._lineage["user"] = context.get("user_id")
            self._has_calls, self._may_inherit = "inputs" in context, bool(parent)
            self.shown[""] = {"parent": parent, "user": context.get("user_id"), **plan}
            self.shown[""] |= _inputs_of(body["plan"], context.get("inputs")) if parent else {}
        if "redrives" in opened:
            self._may_inherit = True
            self.claims.append(Claim(0, "RED-1", opened["redrives"], "", plan))

    def take_step(self, track: Track, record: Record) -> None:
        """Before the track's state has changed."""
        if track.call and "source" in track.call and record["from"] == "pending":
            self._claim_source(track.call["source"], track, record)
        if record["to"] == "succeeded" and track.items is None and self._has_calls:
            self.shown[record["hash"]] = _call_facts(track, record)
        if track.child and record["from"] in IN_FLIGHT and record["to"] not in IN_FLIGHT:
            self._claim_child(track.child, track, record)

    def _claim_source(self, source: Record, track: Track, record: Record) -> None:
        if not self._may_inherit:
            self._tally.find("RED-3", "it cites an earlier call, but the run redrives no other")
        is_reuse = record["event"] == "reused"
        part, facts = (source["hash"], _call_facts(track, record)) if is_reuse else ("", {})
        self.claims.append(Claim(record["seq"], "RED-2", source["execution_id"], part, facts))

    def _claim_child(self, child: str, track: Track, record: Record) -> None:
        facts: Facts = {}
        body = record.get("body", {})
        if record["event"] in _OUTCOMES:
            facts["outcome"] = _OUTCOMES[record["event"]]
        elif body.get("error", {}).get("context", {}).get("execution_id") == child:
            facts["outcome"] = "failure"
        has_run = bool(facts)
        if "output" in body:
            facts["outputs"] = digest(body["output"])
        if track.step:
            payload = _payload(track)
            facts["inputs"] = {key: digest(it) for key, it in payload.get("inputs", {}).items()}
            facts |= {"plan": digest(payload["plan"])} if isinstance(payload["plan"], dict) else {}
        self._claim("SUB-2", child, record, facts, has_run)

    def take_transition(self, record: Record) -> None:
        if record["to"] == "rolling_back":
            self._rollback = record.get("child")
        elif record["event"] == "rolled_back" and self._rollback is None:
            self._tally.find("UND-3", "its rollback names no execution")
        elif record["event"] == "rolled_back":
            undone = record.get("body", {}).get("undone")
            facts = {} if undone is None else {"undone": digest(undone)}
            self._claim("UND-4", str(self._rollback), record, facts, bool(undone))

    def _claim(self, clause: str, other: str, record: Record, facts: Facts, has_run: bool) -> None:
        if seal := record.get("child_seal"):
            whole = {**self._lineage, **facts, "seal": seal, "end": record["at"]}
            self.claims.append(Claim(record["seq"], clause, other, "", whole))
        elif has_run:
            self._tally.find(clause, f"it tells how {other} ended, but cites no seal of it")
        else:
            self.claims.append(Claim(record["seq"], clause, other, "", None))

    def take_result(self, record: Record, course: Course | None, spent: float) -> None:
        """`course` if it was read with its bodies. `spent` is what its own steps reported."""
        shown = self.shown[""]
        shown |= {"outcome": record["status"], "end": record["at"]}
        if course is None:
            return
        result, body = record["body"]["result"], self._opened["body"]
        if "steps" in result:
            shown |= {"cost": result.get("cost", 0), "spent": spent}
        if shown["parent"]:
            shown["outputs"] = digest(result.get("outputs", result["result_payload"]))
        if "undoes" in body:
            undoes = body["plan"]["metadata"]["undoes"]
            done = (name for name, each in course.steps.items() if each.state == "succeeded")
            shown["undone"] = digest([undoes[name]["step"] for name in done])


def _inputs_of(plan: Any, inputs: Any) -> Facts:
    """With those that it must have been given, as they are not their defaults."""
    if not isinstance(inputs, dict):
        return {}
    schema = plan.get("inputs") if isinstance(plan, dict) else None
    declared = schema.get("properties") if isinstance(schema, dict) else None
    defaults = {
        key: digest(each["default"])
        for key, each in (declared.items() if isinstance(declared, dict) else ())
        if isinstance(each, dict) and "default" in each
    }
    digests = {key: digest(value) for key, value in inputs.items()}
    return {"inputs": digests, "given": dict(digests.items() - defaults.items())}


def _payload(track: Track) -> Any:
    if track.call and "body" in track.call:
        return track.call["body"]["payload"]
    return track.step.fields["payload"].value if track.step else {}


def _call_facts(track: Track, record: Record) -> Facts:
    if track.step is None or "body" not in record:
        return {}
    return {"call": digest([track.step.id, _payload(track), record["body"]["output"]])}
