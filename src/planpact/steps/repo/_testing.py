"""Running pytest, and reading what it reports of each test."""

import asyncio
import json
import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from attrs import frozen

from planpact import StepContext, StepError
from planpact.documents.problems import shorten
from planpact.documents.values import valid_text
from planpact.process_group import search_path
from planpact.steps._shared.confinement import around_workspace, writable
from planpact.steps._shared.workspace import Workspace
from planpact.steps.process import _running as running
from planpact.steps.repo._documents import Failed, Pytest, Tested
from planpact.steps.repo._suite import Suite

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
ERROR, UNCOLLECTED = "error", "collection error"
SUBTEST = " (subtest "
_PART = re.compile(rf"[\[:/]|{re.escape(SUBTEST)}")
_PLUGIN = "planpact_reporter"
_ENDED_IN_ORDER = (0, 1, 5)
_MAX_MESSAGE, _MAX_SHOWN = 1000, 20


class Case(NamedTuple):
    outcome: str
    message: str = ""

    @property
    def is_bad(self) -> bool:
        return self.outcome not in (PASSED, SKIPPED)


class Cases(dict[str, Case]):
    """By their ids, with what else the run showed of how it judges."""

    def __init__(self) -> None:
        self.plugins: set[str] = set()
        """The repository's own, by their paths."""
        self.doctests: dict[str, str] = {}
        """A digest of each one's examples."""


Some = Mapping[str, Case]
NOT_ALLOWED = "the host does not allow the command 'pytest' (--allow-command)"


@frozen(kw_only=True)
class Runner:
    workspace: Workspace
    is_allowed: bool
    python: str
    environment: Mapping[str, str]
    confine: bool
    readable: Sequence[Path]

    def checked(self, targets: Sequence[str]) -> list[str]:
        """As pytest will spell them. It raises unless tests can be run at all."""
        if not self.is_allowed:
            raise StepError("COMMAND_NOT_ALLOWED", NOT_ALLOWED)
        if not Suite(self.workspace.root).config:
            files = "pytest.ini, pyproject.toml, setup.cfg or tox.ini"
            raise StepError("PYTEST_NOT_CONFIGURED", f"no {files} here configures pytest")
        spelt = []
        for path, mark, rest in (each.partition("::") for each in targets):
            if not path or not (real := self.workspace.resolve(path)).exists():
                raise StepError("TEST_NOT_FOUND", f"there is no test file {path!r}")
            spelt.append(self.workspace.name_of(real) + mark + rest.partition(SUBTEST)[0])
        return [] if spelt == ["."] else list(dict.fromkeys(spelt))

    async def run(self, place: Workspace, targets: Sequence[str], step: StepContext) -> Cases:
        """In the workspace or a copy of it. With no targets, the whole suite."""
        root, python = place.root, self._python()
        with tempfile.TemporaryDirectory(prefix="planpact-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            original = "" if place is self.workspace else str(self.workspace.root)
            plural = "python_files" not in Suite(root).options
            order = {"targets": targets, "original": original, "plural": plural}
            (folder / "order.json").write_text(json.dumps(order))
            shutil.copyfile(Path(__file__).with_name("_reporter.py"), folder / f"{_PLUGIN}.py")
            is_source = (root / "src").is_dir() and not (root / "src/__init__.py").exists()
            env = {
                "PATH": os.pathsep.join([os.path.dirname(python), search_path()]),
                "LANG": "C.UTF-8",
                "HOME": name,
                "PYTHONDONTWRITEBYTECODE": "1",
                "PYTHONHASHSEED": "0",  # Some tests' ids follow the order of a set.
                **self.environment,
            }
            imported = name, str(root / "src") if is_source else "", env.get("PYTHONPATH")
            env["PYTHONPATH"] = os.pathsep.join(filter(None, imported))
            options = "--maxfail=0", "--continue-on-collection-errors", "-o", f"cache_dir={name}/c"
            files = dict.fromkeys(f"./{each.partition('::')[0]}" for each in targets)
            confined = self.confine and await around_workspace(
                place, python, self.readable, writable(folder)
            )
            done = await running.run(
                "pytest",
                [python, "-m", "pytest", "-p", _PLUGIN, "-q", "--rootdir=.", *options, *files],
                step,
                cwd=root,
                env=env,
                max_bytes=2**14,
                allowed_exit_codes=_ENDED_IN_ORDER,
                confinement=confined or None,
            )
            said = step.mask((done["stdout"] + done["stderr"]).strip())[-500:]
            cases = await asyncio.to_thread(_read, folder / "report.jsonl", root, said, step)
        # A part of the suite may well fall short of what is asked of the whole, such as coverage.
        if done["exit_code"] == 1 and not targets and not any(it.is_bad for it in cases.values()):
            cases["the suite"] = Case(ERROR, f"no test failed, but pytest did: {said}")
        return cases

    def _python(self) -> str:
        own = (self.workspace.root / each / "bin/python" for each in (".venv", "venv"))
        wanted = self.python or next((str(each) for each in own if each.exists()), sys.executable)
        if not (found := shutil.which(wanted, path=search_path())):
            raise StepError("COMMAND_NOT_FOUND", f"python, {wanted!r}, is not a program here")
        return os.path.abspath(found)


def _read(report: Path, root: Path, said: str, step: StepContext) -> Cases:
    """A run that did not say that it finished proves nothing, whatever its exit status."""
    cases, phase, outcome = Cases(), "", ""
    lines = report.read_text().splitlines() if report.is_file() and not report.is_symlink() else []
    for line in lines:
        told = (valid_text(str(each)).replace(f"{root}{os.sep}", "") for each in json.loads(line))
        name, phase, outcome, message = told
        case = Case(outcome, shorten(step.mask(message), _MAX_MESSAGE))
        if outcome == FAILED and phase != "call":
            case = case._replace(outcome=UNCOLLECTED if phase == "collect" else ERROR)
        is_news = outcome in (FAILED, SKIPPED) or (phase, outcome) == ("call", PASSED)
        if is_news and not (name in cases and cases[name].is_bad):
            cases[name] = case
        elif phase == "stray":
            raise StepError("TESTS_DID_NOT_RUN", f"the tests imported {name}, and not its copy")
        elif phase == "plugin":
            cases.plugins.add(name)
        elif phase == "doctest":
            cases.doctests[name] = outcome
    if phase != "finish" or int(outcome) not in _ENDED_IN_ORDER:
        raise StepError("TESTS_DID_NOT_RUN", f"pytest did not run to its end: {said}")
    return cases


def covered(targets: Sequence[str], cases: Some) -> Iterator[tuple[str, Some]]:
    """Each target with what it names, or with what kept that from being collected."""
    wanted, longest = set(targets), max(map(len, targets), default=0)
    found = defaultdict[str, dict[str, Case]](dict)
    within = defaultdict[str, list[str]](list)
    for target in wanted:
        for whole in _wholes(target, longest):
            within[whole].append(target)
    for name, case in cases.items():
        for target in (*wanted.intersection(_wholes(name, longest)), *within.get(name, ())):
            found[target][name] = case
    return ((each, found[each]) for each in targets)


def _wholes(name: str, longest: int) -> list[str]:
    """Itself, and the folders, file, class and test that hold it, up to that length."""
    ends = _PART.finditer(name, 0, longest + len(SUBTEST))
    return ["", ".", name, *(name[: each.start()] for each in ends)]


def described(cases: Some) -> list[Failed]:
    return [
        {"id": name, "outcome": it.outcome, "message": it.message} for name, it in cases.items()
    ]


def refusal(code: str, reason: str, cases: Some) -> StepError:
    """It names the first test, and has the first few as evidence."""
    first, *_ = shown = described(cases)[:_MAX_SHOWN]
    more = f" (and {len(cases) - 1} more)" if len(cases) > 1 else ""
    text = f"{reason}: {first['id']}{more}: {first['outcome']}: {first['message']}"
    return StepError(code, text.removesuffix(": "), context={"tests": shown, "count": len(cases)})


async def run_tests(runner: Runner, payload: Pytest, step: StepContext) -> Tested:
    targets = runner.checked(payload.targets)
    cases = await runner.run(runner.workspace, targets, step)
    bad = {name: each for name, each in cases.items() if each.is_bad}
    if bad and not payload.allow_failures:
        raise refusal("TESTS_FAILED", "tests failed", bad)
    passed = sum(each.outcome == PASSED for each in cases.values())
    if payload.must_run:
        for each in (it for it, found in covered(targets, cases) if not found):
            raise StepError("TEST_NOT_FOUND", f"pytest finds no test {each!r}")
        if not passed and not bad:
            raise StepError("TESTS_DID_NOT_RUN", "no test ran: there are none, or all were skipped")
    return {"passed": passed, "skipped": len(cases) - passed - len(bad), "failures": described(bad)}
