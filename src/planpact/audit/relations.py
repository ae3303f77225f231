"""What one journal claims of others: of its children, its rollback, and the run that it redrives.

A claim is a few named facts. It is held against those that the other journal shows of itself.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from planpact.audit.catching import errors_to_inherit
from planpact.audit.findings import Tally
from planpact.audit.links import Record
from planpact.audit.plan import CHILD
from planpact.audit.tracks import RunTrack, Track
from planpact.documents.subschemas import digest

Facts = dict[str, Any]

_OUTCOMES = {"attempt_succeeded": "success", "attempt_partial": "partial"}


class Claim(NamedTuple):
    record: int
    clause: str
    execution_id: str
    part: str
    """The hash of a record; or "" for the execution as a whole, or "steps" for how they ended."""
    facts: Facts | None
    """None if it was never begun, and so has no journal."""


def differences(claimed: Facts, shown: Mapping[str, Any]) -> Iterator[str]:
    """What either has withheld cannot differ."""
    for key in sorted(claimed.keys() & shown.keys()):
        if key == "end":
            agrees = shown[key] <= claimed[key]
        elif key == "successes":  # It claims that these are not among them.
            agrees = {*shown[key]}.isdisjoint(claimed[key])
        elif key == "inputs":  # The child adds its defaults.
            agrees = shown["given"].items() <= claimed[key].items() <= shown[key].items()
        else:
            agrees = shown[key] == claimed[key]
        if not agrees:
            yield key


class Relations:
    def __init__(self, course: RunTrack, tally: Tally) -> None:
        self._course, opened = course, course.opened
        self.claims: list[Claim] = []
        self.shown: dict[str, Facts] = {"": {}}
        """By part."""
        self._opened, self._tally = opened, tally
        self._rollback: str | None = None
        self._lineage = {"parent": opened["execution_id"]}
        self._has_calls = self._may_inherit = True
        """Whether a redrive could cite its calls; and whether it could cite another's."""
        self._successes: list[str] = []
        self._rounds: dict[Track, list[str]] = {}
        """By loop, the hashes that its rounds are shown under."""
        self._given: Record = opened.get("body", {}).get("given", {})
        plan = {}
        if body := opened.get("body"):
            context, plan = body["context"], {"plan": digest(body["plan"])}
            parent = context.get("parent_execution_id")
            self._lineage["user"] = context.get("user_id")
            self._has_calls, self._may_inherit = "inputs" in context, bool(parent)
            self.shown[""] = {"parent": parent, "user": context.get("user_id"), **plan}
            self.shown[""] |= _inputs_of(body["plan"], context.get("inputs")) if parent else {}
            self.shown[""]["given_outputs"] = digest(self._given)
            # A user may name a parent too. Only a real child has a key from it, and its signals.
            self.shown["signals"] = {"above": parent if "key" in body else None, "taken": []}
        if "redrives" in opened:
            self._may_inherit = True
            self.claims.append(Claim(0, "RED-1", opened["redrives"], "", plan))
            if self._given:
                given = {"successes": list(self._given)}
                self.claims.append(Claim(0, "GIV-2", opened["redrives"], "steps", given))

    def take_step(self, track: Track, record: Record) -> None:
        """Before the track's state has changed."""
        after = self._course.meaning(record["to"])
        if record["event"] == "error_inherited":
            self._claim_error(track, record)
        elif track.call and "source" in track.call and track.is_new:
            self._claim_source(track.call["source"], track, record)
        if track.child and track.meta["attempt"] != "none" and after["attempt"] == "none":
            self._claim_child(track.child, track, record)

    def show_step(self, track: Track, record: Record) -> None:
        """Once the track's state has changed. A redrive cites the last record of a call."""
        if track.event == "signal_taken" and "body" in record and "signals" in self.shown:
            self.shown["signals"]["taken"].append([record["body"]["receipt"], record["seq"]])
        if not self._has_calls:
            return
        if track.event == "wait_failed" and record["error_code"] == "REPEAT_EXHAUSTED":
            self._show_exhausted(track)
        is_success = track.status == "succeeded"
        if is_success and track.event != "output_given":
            self._successes.append(track.address)
        if track.status == "caught":
            shown = self.shown[record["hash"]] = {"succeeded": False, "caught": True}
            if track.step:
                errors = track.error and errors_to_inherit(track)
                shown["error"] = digest([track.step.id, track.error, errors])
        if track.makes in ("items", "rounds"):
            return
        is_gated = track.step and track.step.approval is not None and track.status != "running"
        is_timed = track.status != "running" and "as_of" in (track.call or {}).get("body", ())
        if not (is_success or is_gated or is_timed):
            return
        facts = self.shown.setdefault(record["hash"], {"succeeded": is_success, "caught": False})
        if track.step:
            is_cleared = is_gated and (track.is_approved or track.attempts)
            facts["approved"] = _proposal_digest(track) if is_cleared else None
            facts["timed"] = _proposal_digest(track) if is_timed else None
            facts["edit"] = track.edited and digest(track.edited)
            facts["call"] = _call_digest(track) if is_success else None
        if track.owner and track.role == "rounds":
            self._rounds.setdefault(track.owner, []).append(record["hash"])

    def _show_exhausted(self, loop: Track) -> None:
        """What a child plan or a durable handler did is not judged here."""
        action, step = self._course.action_of(loop), loop.step
        if step and step.action != CHILD and action["idempotent"] and "durable" not in action:
            for part in self._rounds.pop(loop, ()):
                self.shown[part]["reusable"] = False

    def _claim_error(self, track: Track, record: Record) -> None:
        if not self._may_inherit:
            self._tally.find("RDR-3", "it inherits an error, but the run redrives no other")
        elif body := record.get("body"):
            name, part = (str(body["source"].get(each)) for each in ("execution_id", "hash"))
            error = digest([track.step and track.step.id, body["error"], body.get("caught")])
            facts = {"succeeded": False, "caught": True, "error": error}
            self.claims.append(Claim(record["seq"], "RDR-3", name, part, facts))

    def _claim_source(self, source: Record, track: Track, record: Record) -> None:
        if not self._may_inherit:
            self._tally.find("RED-3", "it cites an earlier call, but the run redrives no other")

        def claim(clause: str, part: str, **facts: Any) -> None:
            self.claims.append(Claim(record["seq"], clause, source["execution_id"], part, facts))

        if record["event"] != "reused":
            claim("RED-2", "")
        elif track.step:
            claim("RED-2", source["hash"], succeeded=True, call=_call_digest(track))
        else:
            claim("RED-2", source["hash"], succeeded=True)
        if record["event"] == "reused" and track.role == "rounds":
            claim("RDR-1", source["hash"], reusable=True)
        if track.edited and record["event"] != "reused":
            claim("EDT-1", source["hash"], edit=digest(track.edited))
        if track.relies_on_as_of:
            claim("RDR-2", source["hash"], timed=_proposal_digest(track))
        if track.relies_on_approval:
            claim("GIV-1", source["hash"], approved=_proposal_digest(track))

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
            payload, under = track.final_payload, f"{track.address}/"
            given = {
                k.removeprefix(under): v for k, v in self._given.items() if k.startswith(under)
            }
            facts["given_outputs"] = digest(given)
            facts["inputs"] = {key: digest(it) for key, it in payload.get("inputs", {}).items()}
            facts |= {"plan": digest(payload["plan"])} if isinstance(payload["plan"], dict) else {}
        self._claim("SUB-2", child, record, facts, has_run)

    def take_transition(self, record: Record) -> None:
        """Once the run's state has changed."""
        if self._course.phase == "rollback":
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

    def take_result(self, record: Record, course: RunTrack | None, spent: float) -> None:
        """`course` if it was read with its bodies. `spent` is what its own steps reported."""
        shown = self.shown[""]
        shown |= {"outcome": record["status"], "end": record["at"]}
        self.shown["steps"] = {"successes": self._successes}
        if course is None:
            return
        result, body = record["body"]["result"], self._opened["body"]
        if "steps" in result:
            shown |= {"cost": result.get("cost", 0), "spent": spent}
        if shown["parent"]:
            shown["outputs"] = digest(result.get("outputs", result["result_payload"]))
        if "undoes" in body:
            undoes = body["plan"]["metadata"]["undoes"]
            done = (name for name, each in course.steps.items() if each.status == "succeeded")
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


def _proposal_digest(track: Track) -> str:
    return digest([track.step and track.step.id, track.payload])


def _call_digest(track: Track) -> str:
    return digest([track.step and track.step.id, track.payload, track.edited, track.output])
