"""A run, told to a person: what ran, what did not, and why. It is read from the journal."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import click
from attrs import define, evolve

from planpact.cli.output import coloured, duration, safe, say, table
from planpact.documents.problems import Problem, shorten
from planpact.documents.reading import Document
from planpact.plans.admission import CONTEXT

MAX_ROWS = 40
_ID = re.compile(r"(?<=step )[0-9a-fA-F-]{36}")


class Labels:
    """Names for steps, whose own ids are UUIDs. The plan may be malformed."""

    def __init__(self, plan: Any) -> None:
        steps = plan.get("steps") if isinstance(plan, dict) else None
        listed = steps if isinstance(steps, list) else []
        self.count = len(listed)
        self.steps: dict[str, tuple[int, Mapping[str, Any]]] = {
            step["id"]: (number, step)
            for number, step in enumerate(listed, 1)
            if isinstance(step, dict) and isinstance(step.get("id"), str)
        }

    def number(self, step_id: str) -> int:
        return self.steps[step_id][0]

    def text(self, step_id: str | None) -> str:
        step = self.steps[str(step_id)][1]
        argv, path = step["payload"].get("argv"), step["payload"].get("path")
        subject = shlex.join(map(str, argv)) if isinstance(argv, list) else path
        return shorten(
            f"{step['action']} {subject}" if isinstance(subject, str) else step["action"], 50
        )

    def with_numbers(self, message: str) -> str:
        return _ID.sub(
            lambda it: str(self.number(it[0])) if it[0] in self.steps else it[0], message
        )


@define
class _Step:
    state: str = "pending"
    attempts: int = 0
    began_at: int = 0
    last_at: int = 0
    error: Mapping[str, Any] | None = None
    abandoned: bool = False


class Report:
    def __init__(self, records: Iterable[Mapping[str, Any]]) -> None:
        self.opened: Mapping[str, Any] = {"plan": None, "context": {}}
        self.result: Mapping[str, Any] | None = None
        self.actions: list[str] = []
        self.steps: dict[str, _Step] = {}
        self.sealed = False
        for record in records:
            self._take(record)
        self._labels = Labels(self.opened["plan"])

    @property
    def status(self) -> str:
        return str(self.result["status"]) if self.result else "unfinished"

    def _take(self, record: Mapping[str, Any]) -> None:
        if record["kind"] == "opened":
            self.opened = record["body"]
        elif record["kind"] == "result":
            self.result = record["body"]["result"]
        elif record["kind"] == "action":
            self.actions.append(record["action"])
        elif record["kind"] == "seal":
            self.sealed = True
        elif "step" in record:
            step = self.steps.setdefault(record["step"], _Step(began_at=record["at"]))
            step.state, step.last_at = record["to"], record["at"]
            step.attempts = record.get("attempt", 0)
            step.abandoned |= record.get("abandoned", False)
            if "error_code" in record:
                step.error = record["body"]["error"]

    def print(self, source: Document | None = None, max_rows: int | None = MAX_ROWS) -> None:
        """`source` gives a refused plan's problems their lines."""
        error = self.result["error"] if self.result else None
        if error and not self.steps and "problems" in error["context"]:
            for problem in _located(error["context"]["problems"], source):
                say(f"{problem} [{problem.code}]")
            verdict = "the plan was refused, and no step ran"
        else:
            self._print_steps(max_rows)
            verdict = self._verdict(error)
        click.echo(f"{coloured(self.status)}: {safe(verdict)}")
        if self.result:
            say(f"execution {self.result['execution_id']}")

    def _print_steps(self, max_rows: int | None) -> None:
        steps = {name: self.steps.get(name, _Step()) for name in self._labels.steps}
        shown = list(steps)
        if max_rows and len(shown) > max_rows:
            routine = {"succeeded", "cancelled"}
            shown = [
                name for name, step in steps.items() if step.state not in routine or step.error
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

    def _row(self, name: str, step: _Step) -> list[object]:
        took = duration(step.last_at - step.began_at) if step.attempts else ""
        took += f", {step.attempts} attempts" if step.attempts > 1 else ""
        return [self._labels.number(name), step.state, self._labels.text(name), took]

    def _reasons(self, name: str, step: _Step) -> Iterator[str]:
        if step.error and step.state != "succeeded":
            yield from f"{step.error['error_code']}: {step.error['message']}".splitlines()[:10]
            if frames := step.error["context"].get("frames"):
                yield f"at {frames[-1] if isinstance(frames, list) else frames}"
        if step.state == "skipped":
            needed = self._labels.steps[name][1]["depends_on"]
            failed = [each for each in needed if self.steps[each].state != "succeeded"]
            numbers = ", ".join(str(self._labels.number(each)) for each in failed)
            yield f"not run: it depends on step {numbers}, which did not succeed"
        elif step.state == "cancelled":
            yield "stopped: the run ended" if step.attempts else "not run: the run ended first"
        if step.abandoned:
            yield "an attempt could not be stopped, and may still have had its effect"

    def _verdict(self, error: Mapping[str, Any] | None) -> str:
        succeeded = sum(step.state == "succeeded" for step in self.steps.values())
        counts = f"{succeeded} of {self._labels.count} steps succeeded"
        if self.result is None:
            return f"{counts} so far; it is still running, or its process died"
        verdict = f"{counts} in {duration(self.result['duration_ms'])}"
        if error is None or self.status == "partial":
            return verdict
        reason = error["message"].partition("\n")[0]
        if error["step_id"] and error["step_id"] not in reason:
            reason = f"at step {error['step_id']}: {reason}"
        return f"{verdict}. {error['error_code']}: {self._labels.with_numbers(reason)}"


def _located(found: Iterable[Mapping[str, Any]], source: Document | None) -> Iterator[Problem]:
    for problem in (Problem(**each) for each in found):
        in_plan = source is not None and not problem.path.startswith(f"{CONTEXT}/")
        if problem.code == "CONTEXT_MISSING" and source and not problem.suggestion:
            problem = evolve(problem, suggestion="Give it with --env KEY=VALUE.")
        yield source.locate([problem])[0] if source and in_plan else problem
