"""What one journal claims of others: of its children, its rollback, and the calls that it reuses.

A claim is a few named facts. It is held against those that the other journal shows of itself.
"""

from typing import Any, NamedTuple

from planpact.audit.links import Record
from planpact.audit.tracks import IN_FLIGHT, Course, Track
from planpact.documents.subschemas import digest

_FAILED = "undo_failed"
_OUTCOMES = {"attempt_succeeded": "success", "attempt_partial": "partial"}


class Claim(NamedTuple):
    record: int
    clause: str
    execution_id: str
    part: str
    """The hash of a record, or "" for the execution as a whole."""
    facts: dict[str, Any]
    is_certain: bool = True
    """A child that was stopped at once, or a rollback with nothing to try, has no journal."""


class Relations:
    def __init__(self, opened: Record) -> None:
        self.claims: list[Claim] = []
        self.shown: dict[str, dict[str, Any]] = {"": {}}
        """By part."""
        self._opened = opened
        self._rollback: str | None = None
        body = opened.get("body", {})
        self._context = context = body.get("context")
        self._lineage = {"parent": opened["execution_id"]}
        if isinstance(context, dict):
            self._lineage["user"] = context.get("user_id")
            self.shown[""] = {"parent": context.get("parent_execution_id")}
            self.shown[""]["user"] = context.get("user_id")
            if context.get("parent_execution_id"):
                self.shown[""]["plan"] = digest(body.get("plan"))

    def take_step(self, track: Track, record: Record) -> None:
        """Before the track's state has changed."""
        event, body, call = record["event"], record.get("body", {}), track.call or {}
        if record["to"] == "succeeded" and track.items is None and self._can_be_redriven:
            facts = {"call": _call_digest(track, body)} if track.step and body else {}
            self.shown[record["hash"]] = facts
            if event == "reused" and "source" in call:
                source = call["source"]
                claim = Claim(record["seq"], "RED-2", source["execution_id"], source["hash"], facts)
                self.claims.append(claim)
        if track.child and record["from"] in IN_FLIGHT and record["to"] not in IN_FLIGHT:
            self._claim_child(track.child, track, record)

    @property
    def _can_be_redriven(self) -> bool:
        return self._context is None or "inputs" in self._context

    def _claim_child(self, child: str, track: Track, record: Record) -> None:
        facts: dict[str, Any] = dict(self._lineage)
        body = record.get("body", {})
        if record["event"] in _OUTCOMES:
            facts["outcome"] = _OUTCOMES[record["event"]]
        elif body.get("error", {}).get("context", {}).get("execution_id") == child:
            facts["outcome"] = "failure"
        if "output" in body:
            facts["outputs"] = digest(body["output"])
        if track.step and isinstance(plan := _payload(track).get("plan"), dict):
            facts["plan"] = digest(plan)
        self.claims.append(Claim(record["seq"], "SUB-2", child, "", facts, "outcome" in facts))

    def take_transition(self, record: Record) -> None:
        self._rollback = record.get("child", self._rollback)
        if record["event"] != "rolled_back" or not self._rollback:
            return
        body = record.get("body")
        facts = self._lineage | ({"undone": digest(body["undone"])} if body else {})
        if not body or body["undone"] or any(it["reason"] == _FAILED for it in body["not_undone"]):
            is_certain = bool(body and body["undone"])
            self.claims.append(Claim(record["seq"], "UND-4", self._rollback, "", facts, is_certain))

    def take_result(self, record: Record, course: Course | None) -> None:
        """`course` if it was read with its bodies."""
        shown = self.shown[""]
        shown["outcome"] = record["status"]
        if course is None or not shown.get("parent"):
            return
        result, body = record["body"]["result"], self._opened["body"]
        shown["outputs"] = digest(result.get("outputs", result["result_payload"]))
        if "undoes" in body:
            undoes = body["plan"]["metadata"]["undoes"]
            done = (name for name, each in course.steps.items() if each.state == "succeeded")
            shown["undone"] = digest([undoes[name]["step"] for name in done])


def _payload(track: Track) -> Any:
    if track.call and "body" in track.call:
        return track.call["body"]["payload"]
    return track.step.fields["payload"].value if track.step else {}


def _call_digest(track: Track, body: Record) -> str:
    return digest([track.address.partition("[")[0], _payload(track), body["output"]])
