import asyncio
from datetime import datetime

import pytest

from planpact import PlanExecutor
from planpact.catalogue import Catalogue
from planpact.timekeeping import TIME, Time


class Blocking:
    def __init__(self, target):
        self._target = target

    def __getattr__(self, name):
        return lambda *given, **named: asyncio.run(getattr(self._target, name)(*given, **named))


@pytest.fixture
def executor(actions, location):
    with PlanExecutor(actions=actions, store=location) as made:
        yield made


@pytest.fixture
def catalogue(executor):
    return Blocking(Catalogue(executor))


@pytest.fixture
def set_clock():
    """Stops the wall clock that runs, schedules and the catalogue read, at a time in UTC."""
    clock = Time()
    token = TIME.set(clock)

    def stop_at(text):
        at = datetime.fromisoformat(f"{text}Z").timestamp()
        clock.wall = lambda: at

    yield stop_at
    TIME.reset(token)
