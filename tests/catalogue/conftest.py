import asyncio

import pytest

from planpact import PlanExecutor
from planpact.catalogue import Catalogue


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
