"""A run, told to a person: what ran, what did not, and why. It is read from the journal."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import click
from attrs import Factory, define, evolve

from planpact.cli.labels import Labels
from planpact.cli.output import coloured, duration, safe, say, table
from planpact.cli.spending import spending
from planpact.documents.problems import Problem, shorten
from planpact.documents.reading import Document
from planpact.plans.context_check import CONTEXT

MAX_ROWS = 40
_DECIDED = {
    "approved": "approved",
    "resolved_as_done": "was in doubt; resolved as done",
    "resolved_to_retry": "was in doubt; a retry was allowed",
    "resolved_as_failed": "was in doubt; resolved as failed",
}
_UNFINISHED = {
    "running": "it is still running",
    "waiting": "a person has to decide",
    "interrupted": "it has no owner, and `planpact resume` goes on with it",
}
_NOT_UNDONE = {
    "no_undo": "it has no undo",
    "undo_failed": "its undo failed",
    "unanswered": "it was cut short, and may have had its effect",
    "incomplete": "it failed once it had begun its changes",
}


@define
class _Step:
    state: str = "pending"
    attempts: int = 0
    began_at: int = 0
    last_at: int = 0
    error: Mapping[str, Any] | None = None
    abandoned: bool = False
    unanswered: bool = False
    child: str | None = None
    omitted_by: str | None = None
    source: str | None = None
    rejection: str | None = None
    decisions: list[str] = Factory(list)


class Report:
    def __init__(self, records: Sequence[Mapping[str, Any]], unfinished: str = "running") -> None:
        """`unfinished` is its status, should it have no result."""
        self._unfinished = unfinished
        self.opened: Mapping[str, Any] = {"plan": None, "context": {}}
        self.result: Mapping[str, Any] | None = None
        self.actions: list[str] = []
        self.steps: dict[str, _Step] = {}
        self.sealed = False
        for record in records:
            self._take(record)
        self._spent = spending(records)
        self._labels = Labels(self.opened["plan"])

    @property
    def status(self) -> str:
        return str(self.result["status"]) if self.result else self._unfinished

    def _take(self, record: Mapping[str, Any]) -> None:
        if record["kind"] == "opened":
            self.opened = record["body"]
        elif record["kind"] == "result":
            self.result = record["body"]["result"]
        elif record["kind"] == "action":
            self.actions.append(record["action"])
        elif record["kind"] == "seal":
            self.sealed = True
        elif "source" in record:
            step = self.steps.setdefault(record["step"], _Step(began_at=record["at"]))
            step.source = record["source"]["execution_id"]
        elif record["kind"] == "transition" and "step" in record:
            step = self.steps.setdefault(record["step"], _Step(began_at=record["at"]))
            step.state, step.last_at = record["to"], record["at"]
            step.attempts = record.get("attempt", 0)
            step.abandoned |= record.get("abandoned", False)
            step.unanswered |= record.get("unanswered", False)
            step.child = record.get("child", step.child)
            step.omitted_by = record.get("facts", {}).get("by")
            if record["event"] in _DECIDED:
                step.decisions.append(f"{_DECIDED[record['event']]} by {record['body']['by']}")
                step.unanswered = False
            if "error_code" in record:
                step.error = record["body"]["error"]
            match record.get("body"):
                case {"output": {"proved": False, "rejection": {"message": str(message)}}}:
                    step.rejection = message.partition("\n")[0]

    def print(self, source: Document | None = None, max_rows: int | None = MAX_ROWS) -> None:
        """`source` gives a refused plan's problems their lines."""
        error = self.result["error"] if self.result else None
        if error and not self.steps and "problems" in error["context"]:
            print_problems((Problem(**each) for each in error["context"]["problems"]), source)
            verdict = "the plan was refused, and no step ran"
        else:
            self._print_steps(max_rows)
            self._print_outputs()
            self._print_rollback()
            verdict = self._verdict(error)
        click.echo(f"{coloured(self.status)}: {safe(verdict)}")
        if self.result:
            say(f"execution {self.result['execution_id']}")

    def _print_steps(self, max_rows: int | None) -> None:
        names = sorted({*self._labels.steps, *self.steps}, key=self._labels.order)
        steps = {name: self.steps.get(name, _Step()) for name in names}
        shown = list(steps)
        if max_rows and len(shown) > max_rows:
            routine = {"succeeded", "omitted", "cancelled"}
            shown = [
                name
                for name, step in steps.items()
                if step.state not in routine or step.error or step.unanswered
            ]
            shown = shown[:max_rows]
        rows = [self._row(name, steps[name]) for name in shown]
        for name, line in zip(shown, table(rows, status_column=1), strict=True):
            click.echo(line)
            for reason in self._reasons(name, steps[name]):
                say(f"{' ' * (len(str(self._labels.count)) + 4)}{reason}")
        if len(shown) < len(steps):
            say(f"({len(steps) - len(shown)} more steps: `planpact runs show` lists them all)")
        say()

    def _print_outputs(self) -> None:
        outputs = (self.result or {}).get("outputs") or {}
        for name, value in outputs.items():
            say(f"{name}: {shorten(json.dumps(value, ensure_ascii=False), 500)}")
        if outputs:
            say()

    def _print_rollback(self) -> None:
        if self.result and "undone" in self.result:
            say(f"undone: {shorten(', '.join(self.result['undone']), 2000) or 'nothing'}")
            for each in self.result["not_undone"]:
                error = f": {each['error']['message']}" if each["error"] else ""
                say(f"not undone: {each['step']}: {_NOT_UNDONE[each['reason']]}{error}")
            say()

    def _row(self, name: str, step: _Step) -> list[object]:
        took = duration(step.last_at - step.began_at) if step.attempts else ""
        took += f", {step.attempts} attempts" if step.attempts > 1 else ""
        took += f", {self._spent[name]}" if name in self._spent else ""
        return [self._labels.number(name), step.state, self._labels.text(name), took]

    def _reasons(self, name: str, step: _Step) -> Iterator[str]:
        if step.error and step.state != "succeeded":
            yield from f"{step.error['error_code']}: {step.error['message']}".splitlines()[:10]
            if frames := step.error["context"].get("frames"):
                yield f"at {frames[-1] if isinstance(frames, list) else frames}"
        yield from step.decisions
        if step.rejection:
            yield f"it rejected the patch: {step.rejection}"
        if step.source and step.state == "succeeded" and not (step.attempts or step.decisions):
            yield f"reused from {step.source}"
        if step.state == "skipped":
            yield f"not run: it depends on {self._failed_dependencies(name)}, which did not succeed"
        elif step.state == "omitted":
            by_condition = step.omitted_by == "condition"
            yield "its condition is false" if by_condition else "it depends on an omitted step"
        elif step.state == "cancelled":
            began = step.attempts or f"{name}[0]" in self.steps
            yield "stopped: the run ended" if began else "not run: the run ended first"
        if step.abandoned:
            yield "an attempt could not be stopped, and may still have had its effect"
        elif step.unanswered:
            yield "an attempt was cut short, and may have had its effect"
        if step.child:
            yield f"child execution {step.child}"

    def _failed_dependencies(self, name: str) -> str:
        if self._labels.are_named:
            error = (self.result or {}).get("steps", {}).get(name, {}).get("error")
            return (error["cause"] or error)["context"]["dependency"] if error else "another step"
        needed = self._labels.steps[name][1]["depends_on"]
        failed = [each for each in needed if self.steps[each].state != "succeeded"]
        return f"step {', '.join(str(self._labels.number(each)) for each in failed)}"

    def _verdict(self, error: Mapping[str, Any] | None) -> str:
        states = Counter(it.state for name, it in self.steps.items() if name in self._labels.steps)
        counts = f"{states['succeeded']} of {self._labels.count} steps succeeded"
        if others := [f"{states[each]} {each}" for each in ("partial", "omitted") if states[each]]:
            counts += f" ({', '.join(others)})"
        if self.result is None:
            return f"{counts} so far; {_UNFINISHED[self.status]}"
        verdict = f"{counts} in {duration(self.result['duration_ms'])}"
        verdict += f", at a cost of {self.result['cost']}" if "cost" in self.result else ""
        if error is None or self.status == "partial":
            return verdict
        reason = error["message"].partition("\n")[0]
        if error["step_id"] and error["step_id"] not in reason:
            reason = f"at step {error['step_id']}: {reason}"
        return f"{verdict}. {error['error_code']}: {self._labels.with_numbers(reason)}"


def print_problems(problems: Iterable[Problem], source: Document | None) -> None:
    """Of a refusal. `source` gives them their lines, and the options that mend them."""
    for problem in problems:
        if source and not problem.suggestion:
            problem = evolve(problem, suggestion=_option_for(problem))
        if source and not problem.path.startswith(f"{CONTEXT}/"):
            problem = source.locate([problem])[0]
        say(f"{problem} [{problem.code}]")


def _option_for(problem: Problem) -> str | None:
    if problem.code == "CONTEXT_MISSING":
        is_key = "/context_requirements/" in problem.path
        return "Give it with --env KEY=VALUE." if is_key else "Give it with --secret NAME."
    is_input = (problem.path, problem.found) == (f"{CONTEXT}/inputs", "nothing")
    return f"Give it with --input {problem.expected}=VALUE." if is_input else None
