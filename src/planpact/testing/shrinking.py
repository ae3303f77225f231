"""The shortest scenario, with the smallest values, that fails for the same cause."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from planpact.contracts.chart_reference import ReferenceChart
from planpact.testing.failures import Failure
from planpact.testing.samples import Samples, parts, replaced, scalars, size
from planpact.testing.scenarios import Scenario, Send, Step, expected_of

MAX_PLAYED = 10_000
"""Events on generated code and the user's effects, for one failure."""
MAX_SEARCHED = 5000
"""Events on the reference, in the search for another and shorter path."""


class Shrinker:
    """`drawn_names` are those of the context that it may change, with their schemas' keys."""

    def __init__(
        self,
        failure: Failure,
        play: Callable[[Scenario], Failure | None],
        chart: ReferenceChart,
        samples: Samples,
        drawn_names: Mapping[str, str],
    ) -> None:
        self._best, self._play, self._chart = failure, play, chart
        self._samples, self._drawn_names = samples, drawn_names
        self._left = MAX_PLAYED

    def shrunk(self) -> Failure:
        before = None
        while self._best.run and before is not self._best:
            before = self._best
            while self._drop_steps() or self._scale_down() or self._shrink_values():
                pass
            self._search()
        return self._best

    def _fails(self, scenario: Scenario) -> bool:
        if self._left <= 0:
            return False
        self._left -= 1 + len(scenario.steps)
        failure = self._play(scenario)
        if failure is None or failure.cause != self._best.cause:
            return False
        self._best = failure
        return True

    def _drop_steps(self) -> bool:
        context, steps = self._best.scenario
        idle = [not each.has_moved for each in self._best.run[1:-1]]
        moving = tuple(it for it, is_idle in zip(steps, idle, strict=False) if not is_idle)
        if any(idle) and self._fails(Scenario(context, (*moving, steps[-1]))):
            return True
        return any(
            self._fails(Scenario(context, steps[:start] + steps[start + length :]))
            for length in range(min(len(steps) - 1, 8), 0, -1)
            for start in range(len(steps) - length)
        )

    def _scale_down(self) -> bool:
        """Amounts that must add up can only shrink together."""
        context, steps = self._best.scenario
        drawn: list[tuple[str | None, Any]]
        drawn = [(key, context[name]) for name, key in self._drawn_names.items()]
        events = self._chart.machine.events
        drawn += [(events[it.event].payload, it.payload) for it in steps if isinstance(it, Send)]
        sizes = {abs(it) for _, value in drawn for _, it in scalars(value) if type(it) is int}
        for divisor in [*sorted(it for it in sizes if it > 1)[:3], 10, 2]:
            smaller = (self._divided(key, value, divisor) for key, value in drawn)
            scenario = Scenario(
                {**context, **{name: next(smaller) for name in self._drawn_names}},
                tuple(
                    it._replace(payload=next(smaller)) if isinstance(it, Send) else it
                    for it in steps
                ),
            )
            if scenario != self._best.scenario and self._fails(scenario):
                return True
        return False

    def _divided(self, key: str | None, value: Any, divisor: int) -> Any:
        for path, it in scalars(value):
            if key and type(it) is int and abs(it) >= divisor:
                changed = replaced(value, path, it // divisor if it > 0 else -(-it // divisor))
                value = changed if self._samples.fits(key, changed) else value
        return value

    def _shrink_values(self) -> bool:
        before = self._best
        for name, key in self._drawn_names.items():
            context, steps = self._best.scenario
            smaller = self._smaller(key, context[name])
            any(self._fails(Scenario({**context, name: it}, steps)) for it in smaller)
        for position in reversed(range(len(before.scenario.steps))):
            context, steps = self._best.scenario
            if position < len(steps) and isinstance(step := steps[position], Send):
                head, tail = steps[:position], steps[position + 1 :]
                smaller = self._smaller(
                    self._chart.machine.events[step.event].payload, step.payload
                )
                changed = (step._replace(payload=it) for it in smaller)
                any(self._fails(Scenario(context, (*head, it, *tail))) for it in changed)
        return self._best is not before

    def _smaller(self, key: str | None, value: Any) -> Iterator[Any]:
        if key is None:
            return
        yield from (it for it in self._samples.values(key)[:3] if size(it) < size(value))
        for path, part in parts(value):
            changed = (replaced(value, path, each) for each in _simpler(part))
            yield from (each for each in changed if self._samples.fits(key, each))

    def _search(self) -> None:
        """Breadth first, among the failure's own steps and each event at its simplest."""
        best, samples = self._best, self._samples
        steps: list[Step] = [*best.scenario.steps]
        for name, event in self._chart.machine.events.items():
            steps += (
                Send(name, it, samples.value(event.payload, None)) for it in samples.facts(name)
            )
        steps = [*{repr(each): each for each in steps}.values()]
        queue, left = deque([(Scenario(best.scenario.context), best.run[0])]), MAX_SEARCHED
        while queue and left > 0:
            scenario, last = queue.popleft()
            if len(scenario.steps) + 1 >= len(best.scenario.steps):
                return
            for step in steps:
                left -= 1
                expected = expected_of(self._chart, last, step)
                is_alike = expected.signature == best.run[-1].signature
                if is_alike and self._fails(scenario.then(step)):
                    return
                if expected.has_moved:
                    queue.append((scenario.then(step), expected))


def _simpler(value: Any) -> Iterator[Any]:
    """Each is nearer to nothing than `value`, so shrinking ends."""
    if isinstance(value, dict):
        yield from ({key: it for key, it in value.items() if key != lost} for lost in value)
    elif isinstance(value, list):
        yield from (value[:n] + value[n + 1 :] for n in range(len(value)))
    elif isinstance(value, str):
        shorter = ("", "a", value[: len(value) // 2], value[1:], value[:-1])
        yield from (it for it in dict.fromkeys(shorter) if len(it) < len(value))
        if not (value.isascii() and value.isalnum()) and value:
            yield "a" * len(value)
    elif type(value) in (int, float):
        whole, sign = int(abs(value)), -1 if value < 0 else 1
        steps = (whole >> n for n in range(1, min(whole.bit_length(), 64)))
        nearer = (0, 1, 2, 10, 100, whole // 1000, *(whole - it for it in steps), whole)
        yield from (sign * it for it in dict.fromkeys(nearer) if it < abs(value))
