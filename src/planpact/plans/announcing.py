"""Warnings for a caller who runs a plan, and may never have validated it."""

import warnings
from collections.abc import Iterable
from itertools import islice

from planpact.documents.problems import Problem, quote

_MAX_ANNOUNCED = 10


class PlanWarning(UserWarning):
    """A plan has a value that is likely to be wrong, or could not be stored. See `problem`."""

    def __init__(self, plan_name: str, problem: Problem) -> None:
        super().__init__(plan_name, problem)
        self.plan_name, self.problem = plan_name, problem

    def __str__(self) -> str:
        return f"plan {quote(self.plan_name)}: {self.problem} [{self.problem.code}]"


def announce(plan_name: str, problems: Iterable[Problem]) -> None:
    """It never raises: a child is admitted in the middle of a run, which a warning must not end."""
    for problem in islice(problems, _MAX_ANNOUNCED):
        try:
            warnings.warn(PlanWarning(plan_name, problem), stacklevel=2)
        except PlanWarning as warning:  # The host's filter makes errors of warnings.
            warnings.showwarning(warning, PlanWarning, __file__, 0)
