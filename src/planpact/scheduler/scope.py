"""What expressions see of a run's steps. Each part is made when it is first read."""

from typing import Any

from planpact.contracts.runtime import to_document
from planpact.documents.problems import quote
from planpact.documents.values import thaw
from planpact.plans.resolving import NoOutput
from planpact.scheduler.board import Board
from planpact.scheduler.step_run import StepRun

_MAX_KEPT = 1000


class Steps(dict[str, Any]):
    """Admission has made sure that each step read has ended, and that only its fields are read."""

    def __init__(self, board: Board) -> None:
        self._board = board

    def __missing__(self, name: str) -> "_Step":
        if len(self) >= _MAX_KEPT:
            self.clear()
        step = self[name] = _Step(self._board.runs[self._board.program.positions[name]])
        return step


class _Step(dict[str, Any]):
    __slots__ = ("_run",)

    def __init__(self, run: StepRun) -> None:
        if run.has_output:
            self["output"] = run.output
        self._run = run

    def __missing__(self, field: str) -> Any:
        run = self._run
        if field == "output":
            raise NoOutput(f"step {quote(run.address)} has no output: it is {run.state}")
        if field != "items":
            return self.setdefault(field, _ending(run)[field])
        items = [
            {"item": each.item, **_ending(each), "output": each.output_or_null}
            for each in run.items or ()
        ]
        return self.setdefault(field, items)


def _ending(run: StepRun) -> dict[str, Any]:
    error = run.reported_error
    return {"status": run.state.value, "error": error and thaw(to_document(error))}
