"""Outcome rates and latencies, from journals."""

import math
from collections import Counter, defaultdict
from typing import Any

from attrs import Factory, define

from planpact.generated.step import Meta
from planpact.journal.records import Transitioned
from planpact.recovery.history import History
from planpact.scheduler.state import META

PERCENTILES = 50, 90, 95, 99
_BY_EVENT = {"attempt_succeeded": "succeeded", "attempt_partial": "partial", "owner_died": "lost"}
_BY_STOP = {"timed_out": "timed_out", "cancelled": "cancelled", "discarded": "cancelled"}


@define
class Sample:
    """Times are whole milliseconds, so counting each keeps percentiles exact, and small."""

    outcomes: Counter[str] = Factory(Counter)
    errors: Counter[str] = Factory(Counter)
    times_ms: Counter[int] = Factory(Counter)

    def add(self, outcome: str, error_code: str | None, took_ms: int | None) -> None:
        self.outcomes[outcome] += 1
        self.errors.update([error_code] if error_code else [])
        self.times_ms.update([] if took_ms is None else [took_ms])

    def percentile(self, percent: int) -> int | None:
        """By nearest rank: a time that was measured."""
        rank = math.ceil(self.times_ms.total() * percent / 100)
        for took_ms, count in sorted(self.times_ms.items()):
            if (rank := rank - count) <= 0:
                return took_ms
        return None

    def to_dict(self) -> dict[str, Any]:
        count = self.outcomes.total()
        latency = {f"p{each}": self.percentile(each) for each in PERCENTILES}
        return {
            "count": count,
            "outcomes": dict(sorted(self.outcomes.items())),
            "rates": {name: each / count for name, each in sorted(self.outcomes.items())},
            "errors": dict(self.errors.most_common()),
            "latency_ms": latency | {"max": self.percentile(100)},
        }


class Statistics:
    def __init__(self) -> None:
        self.runs = Sample()
        self.actions: dict[str, Sample] = defaultdict(Sample)

    def add_attempts(self, history: History) -> None:
        """Each that has ended. One whose owner died has no time: its end was not seen."""
        flights: dict[str, list[Transitioned]] = {}
        for record in history.records:
            if not (isinstance(record, Transitioned) and record.step):
                continue
            if _meta(record).attempt != "none":
                flights.setdefault(record.step, []).append(record)
            elif flight := flights.pop(record.step, None):
                stop = next((each for each in flight if _meta(each).attempt != "live"), record)
                usual = (
                    "cancelled" if _meta(record).status in ("cancelled", "omitted") else "failed"
                )
                ending = _BY_EVENT.get(record.move.event) or _BY_STOP.get(
                    _meta(stop).attempt, usual
                )
                delay_ms = stop.marks.get("delay_ms", record.marks.get("delay_ms", 0))
                took_ms = (
                    None if ending == "lost" else max(0, int(stop.at - flight[0].at) - delay_ms)
                )
                sample = self.actions[history.find(record.step).action]
                sample.add(ending, record.marks.get("error_code"), took_ms)


def _meta(record: Transitioned) -> Meta:
    return META[record.move.target]
