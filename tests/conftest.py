import asyncio
import os
import subprocess
import sys
import threading

import pytest
from hypothesis import HealthCheck, settings

from planpact import Actions, PlanExecutor, StepError

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def calls():
    """The payload of each call that the `actions` fixture's handlers got."""
    return []


@pytest.fixture
def actions(calls):
    registry = Actions()

    @registry.register("echo")
    async def echo(payload):
        calls.append(payload)
        return payload

    @registry.register("fail")
    async def fail(payload):
        calls.append(payload)
        severity = payload.get("severity", "error")
        raise StepError(payload.get("code", "BROKEN"), "it broke", severity=severity)

    @registry.register("hang")
    async def hang(payload):
        calls.append(payload)
        await asyncio.Event().wait()

    return registry


@pytest.fixture
def executor(actions):
    with PlanExecutor(actions=actions) as made:
        yield made


@pytest.fixture
def latch():
    """Something for a thread to hang on, until the test is over."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in `tmp_path`, and fails on any traceback."""

    def call(*arguments, cwd=tmp_path, stdin="", env=None):
        done = subprocess.run(
            [sys.executable, "-m", "planpact", *map(str, arguments)],
            cwd=cwd,
            input=stdin,
            capture_output=True,
            text=True,
            env=os.environ | (env or {}),
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return call
