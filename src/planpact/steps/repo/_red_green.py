"""Proving a patch: the named tests fail without it and pass with it, and it breaks no other."""

import asyncio
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from planpact import StepContext, StepError
from planpact.steps._shared import disk
from planpact.steps._shared.workspace import Workspace
from planpact.steps.file._patch.model import FilePatch
from planpact.steps.file._patch.parsing import parse
from planpact.steps.repo import _scratch as scratch
from planpact.steps.repo._documents import Proof, RedGreen
from planpact.steps.repo._editing import diff_of
from planpact.steps.repo._suite import CONFIG_FILES, Suite
from planpact.steps.repo._testing import (
    FAILED,
    PASSED,
    SKIPPED,
    Case,
    Cases,
    Runner,
    Some,
    covered,
    described,
    refusal,
)

REJECTIONS = "PATCH_", "NOT_GREEN", "TESTS_BROKEN"
_LOADED_BY_PYTEST = {"conftest.py", "sitecustomize.py", "usercustomize.py", "entry_points.txt"}
_OF_THE_RUNNER = {"pytest", "_pytest", "pluggy", "planpact_reporter", *sys.stdlib_module_names}
_OFF_LIMITS = {".git", ".planpact", "__pycache__"}
_GONE = Case("gone")


async def judge(runner: Runner, payload: RedGreen, max_bytes: int, step: StepContext) -> Proof:
    """Only what is the patch's fault can be a rejection."""
    tests, patch = runner.checked(payload.tests) or ["."], payload.patch or ""
    try:
        if payload.edits is not None:
            patch = await asyncio.to_thread(diff_of, runner.workspace, payload.edits, step)
        return await _prove(runner, patch, tests, payload.scope, max_bytes, step)
    except StepError as error:
        if not (payload.allow_rejection and error.code.startswith(REJECTIONS)):
            raise
        evidence = error.context.get("tests", [])
        return {
            "proved": False,
            "rejection": {"code": error.code, "message": error.message, "tests": evidence},
            "patch": patch,
            "red": [],
            "green": [],
            "files": [],
            "others_passing": 0,
            "still_failing": [],
        }


async def _prove(
    runner: Runner,
    patch: str,
    tests: list[str],
    scope: list[str] | None,
    max_bytes: int,
    step: StepContext,
) -> Proof:
    workspace, patches = runner.workspace, parse(patch, None)
    for path, reason in _objections(workspace, patches, tests, scope):
        raise _refused(path, reason)
    scratchpad = tempfile.TemporaryDirectory(prefix="planpact-", ignore_cleanup_errors=True)
    folder, name = Path(scratchpad.name), workspace.root.name

    def prepare() -> tuple[Workspace, Workspace, list[str]]:
        with disk.explained("."):
            old = scratch.copy(workspace, folder / "before" / name, max_bytes, step)
            new = scratch.copy(old, folder / "after" / name, max_bytes, step)
        return old, new, scratch.patch(new, patches, step)

    try:
        before, after, files = await asyncio.to_thread(prepare)
        old, new = Suite(before.root), Suite(after.root)
        if (old.config, old.options) != (new.config, new.options):
            changed = next(each for each in files if Path(each).name in CONFIG_FILES)
            raise _refused(changed, "changes how pytest is configured")
        named = [] if tests == ["."] else tests
        was = await runner.run(before, named, step)
        red = _red(tests, was)
        now = await _with_patch(runner, after, named, step)
        _check_judges(files, was, now)
        green = _green(was, now)
        all_before = await runner.run(before, [], step)
        all_after = await _with_patch(runner, after, [], step)
        _check_judges(files, all_before, all_after)
    finally:
        await asyncio.to_thread(scratchpad.cleanup)
    if broken := _broken(
        all_before | dict.fromkeys(all_before.keys() & green, Case(PASSED)), all_after
    ):
        raise refusal("TESTS_BROKEN", "the patch breaks other tests", broken)
    others = {each: case for each, case in all_after.items() if each not in was}
    return {
        "proved": True,
        "rejection": None,
        "patch": patch,
        "red": described(red),
        "green": green,
        "files": files,
        "others_passing": sum(each.outcome == PASSED for each in others.values()),
        "still_failing": [each for each, case in others.items() if case.is_bad],
    }


async def _with_patch(
    runner: Runner, place: Workspace, targets: list[str], step: StepContext
) -> Cases:
    """Pytest ran without the patch, so if it cannot run now, that is the patch's doing."""
    try:
        return await runner.run(place, targets, step)
    except StepError as error:
        if error.code not in ("COMMAND_FAILED", "TESTS_DID_NOT_RUN"):
            raise
        code = "NOT_GREEN" if targets else "TESTS_BROKEN"
        raise StepError(code, f"with the patch, {error.message}", context=error.context) from None


def _check_judges(files: list[str], before: Cases, after: Cases) -> None:
    """Those that only a run shows: the repository's own plugins, and examples in docstrings."""
    for path in sorted(before.plugins.intersection(files)):
        raise _refused(path, "is loaded by pytest, which judges the patch")
    for name, digest in before.doctests.items():
        if after.doctests.get(name, digest) != digest:
            raise _refused(name, "is among the tests that judge the patch")


def _red(tests: list[str], cases: Some) -> Some:
    """Only a failure in the test itself is red: an error around it shows nothing of the bug."""
    for each, found in covered(tests, cases):
        if not found:
            raise StepError("TEST_NOT_FOUND", f"pytest finds no test {each!r}")
        wrong = {name: it for name, it in found.items() if it.is_bad and it.outcome != FAILED}
        if wrong or all(it.outcome != FAILED for it in found.values()):
            raise refusal("NOT_RED", "a test must fail before the patch", wrong or found)
    return {name: each for name, each in cases.items() if each.outcome == FAILED}


def _green(before: Some, after: Some) -> list[str]:
    wanted = [name for name, each in before.items() if each.outcome != SKIPPED]
    wrong = {name: each for name, each in after.items() if each.is_bad}
    wrong |= {it: after.get(it, _GONE) for it in wanted if after.get(it, _GONE).outcome != PASSED}
    if wrong:
        raise refusal("NOT_GREEN", "a test must pass after the patch", wrong)
    return wanted


def _broken(before: Some, after: Some) -> Some:
    """What passed and no longer does, and what fails that did not."""
    passed = (name for name, each in before.items() if each.outcome == PASSED)
    newly = {
        name: each
        for name, each in after.items()
        if each.is_bad and not (name in before and before[name].is_bad)
    }
    return newly | {it: after.get(it, _GONE) for it in passed if after.get(it, _GONE)[0] != PASSED}


def _objections(
    workspace: Workspace, patches: list[FilePatch], tests: list[str], scope: list[str] | None
) -> Iterator[tuple[str, str]]:
    """A path is judged both as it is written and by where it leads."""
    suite, judges = Suite(workspace.root), {each.partition("::")[0] for each in tests}
    allowed = [workspace.resolve(each) for each in scope or ()]
    for given in (each for patch in patches for each in patch.paths):
        try:
            real = workspace.resolve(given)
        except StepError as error:
            yield (
                given,
                error.message.removeprefix(f"{given!r} ").replace("workspace", "repository"),
            )
            continue
        if scope is not None and not any(map(real.is_relative_to, allowed)):
            yield given, f"is outside the scope, which is {', '.join(scope) or 'empty'}"
        for name in {given, workspace.name_of(real)}:
            path, is_test = PurePosixPath(name.lower()), suite.is_test_file(name)
            top = path.parts[path.parts[0] == "src" and len(path.parts) > 1] if path.parts else ""
            if not _OFF_LIMITS.isdisjoint(path.parts):
                yield given, "is not part of the repository's code"
            elif path.name in _LOADED_BY_PYTEST or (name in CONFIG_FILES and "pytest" in name):
                yield given, "is loaded by pytest, which judges the patch"
            elif is_test and not real.exists():
                continue  # A new test can only add to what must pass.
            elif name in judges or suite.judges_with(name):
                yield given, "is among the tests that judge the patch"
            elif top.partition(".")[0] in _OF_THE_RUNNER and _is_new_module(workspace, name, top):
                yield given, "would take the place of a module that pytest needs"


def _is_new_module(workspace: Workspace, name: str, top: str) -> bool:
    exists = any((workspace.root / each / top).exists() for each in ("", "src"))
    return not exists and name.endswith((".py", ".pyc"))


def _refused(path: str, reason: str) -> StepError:
    message = f"the patch is refused: {path!r} {reason}"
    return StepError("PATCH_REFUSED", message, context={"path": path})
