"""A small repository with a real bug, and ways to work on it."""

import difflib
import os
import subprocess
from textwrap import dedent

from planpact import PlanExecutor
from planpact.plans.one_step import outcome_of, plan_of
from planpact.steps.repo import repo_actions

QUICK = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
PRICES = "src/shop/prices.py"
RED = "tests/test_prices.py::test_discount"
FILES = {
    "pyproject.toml": "[tool.pytest.ini_options]\ntestpaths = ['tests']\n",
    "src/shop/__init__.py": "from .prices import discount as reduced\n",
    PRICES: '''
        def discount(cents, percent):
            """Takes a share off a price."""
            return cents + cents * percent // 100


        def tax(cents):
            return cents // 5
        ''',
    "tests/test_prices.py": """
        from shop import prices, reduced


        def test_discount():
            assert reduced(200, 10) == 180


        def test_tax():
            assert prices.tax(100) == 20
        """,
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        data = dedent(text).lstrip("\n").encode() if isinstance(text, str) else text
        (root / name).write_bytes(data)
    return root


def diff(root, name, old, new):
    exists = (root / name).exists()
    before = (root / name).read_text() if exists else ""
    assert old in before
    after = before.replace(old, new) if old else before + new
    names = f"a/{name}" if exists else "/dev/null", f"b/{name}"
    return "".join(difflib.unified_diff(before.splitlines(True), after.splitlines(True), *names))


def fix(root):
    return diff(root, PRICES, "cents + cents", "cents - cents")


def git(root, *arguments):
    who = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(["git", *who, *arguments], cwd=root, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()


def commit(root, subject, files=None):
    write(root, files or {})
    if not (root / ".git").exists():
        git(root, "init", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "--allow-empty", "-m", subject)
    return git(root, "rev-parse", "HEAD")


def attempt(root, action, options=None, **payload):
    """Its output, and its error."""
    options = {"allow_commands": ["pytest"], "environment": QUICK, **(options or {})}
    with PlanExecutor(actions=repo_actions(root, **options)) as executor:
        return outcome_of(executor.run(plan_of(f"repo.{action}", payload, 90_000), inputs=payload))


def ask(root, action, options=None, **payload):
    output, error = attempt(root, action, options, **payload)
    assert error is None, error.message
    return output


def contents(root):
    return {each: each.read_bytes() for each in root.rglob("*") if each.is_file()}
