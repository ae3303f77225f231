"""A plan that verifies a change: the likeliest tests, and then each language's whole suite."""

from pathlib import Path
from typing import Any

from planpact.steps.repo._changes import OPAQUE, Changes
from planpact.steps.repo._checkout import SPARSE
from planpact.steps.repo._documents import Choice, Verification
from planpact.steps.repo._impact import known_tests
from planpact.steps.repo._index import View
from planpact.steps.repo._languages import language_of
from planpact.steps.repo._names import folders_above
from planpact.steps.repo._suite import Suite

_TIMEOUT_MS = 3_600_000


def verification(view: View, changes: Changes, choice: Choice) -> Verification:
    tests = known_tests(view, changes, choice)
    changed: dict[str, list[str]] = {}
    for path in changes.files:
        if language := language_of(view.root, path):
            changed.setdefault(language, []).append(path)
    if not changed:  # Prose or data, which any suite might read.
        changed |= {"Python": []} if tests["config"] else {}
        changed |= {"Rust": ["Cargo.toml"]} if (view.root / "Cargo.toml").is_file() else {}
    steps: list[dict[str, Any]] = []
    unverified = [] if changed else ["no test suite is configured here"]
    commands, first = list[str](), dict[str, Any]()
    if tests["targets"]:
        payload = {"targets": tests["targets"], "must_run": False}
        steps.append({"id": "targeted", "action": "repo.pytest", "payload": payload})
        first = {"depends_on": ["targeted"]}
    for language, paths in sorted(changed.items()):
        crates = {_crate(view.root, each) for each in paths} if language == "Rust" else {None}
        if language == "Python" and tests["config"]:
            commands.append("pytest")
            steps.append({"id": "python-suite", "action": "repo.pytest", **first})
        elif language == "Python":
            unverified.append("Python changed, and the repository does not configure pytest")
        elif None in crates:
            unverified.append(f"{language} changed, and no suite for it was found")
        for number, crate in enumerate(sorted(filter(None, crates))):
            commands += [] if number else ["cargo"]
            name = f"rust-suite-{number + 1}" if number else "rust-suite"
            command = {"argv": ["cargo", "test", "--workspace"], "cwd": crate}
            steps.append({"id": name, "action": "process.run", "payload": command, **first})
    unverified += _not_here(view, changes)
    if unverified:  # So that the run cannot end in success.
        claim = {"condition": False, "message": "; ".join(unverified)}
        steps.append(
            {"id": "unverified", "action": "assert", "payload": claim, "on_failure": "skip"}
        )
    plan = {"version": 2, "name": "verify", "timeout_ms": _TIMEOUT_MS, "max_parallel": 1}
    return {
        "plan": plan | {"steps": _literal(steps)},
        "targets": tests["targets"],
        "commands": commands,
        "unverified": unverified,
        "skipped": changes.skipped,
    }


def _not_here(view: View, changes: Changes) -> list[str]:
    """A suite passes without what is not checked out."""
    suite, changed = Suite(view.root), set(changes.files)
    missing = [each for each in changes.unseen if each["reason"] == OPAQUE]
    missing += (
        each
        for each in view.skipped
        if each["reason"] == SPARSE
        and ((path := each["path"]) in changed or (suite.is_test_file(path) and suite.is_run(path)))
    )
    more = f" (and {len(missing) - 1} more)" if missing[1:] else ""
    return [f"{each['path']}{more}: {each['reason']}" for each in missing[:1]]


def _crate(root: Path, path: str) -> str | None:
    found = (it or "." for it in folders_above(path) if (root / it / "Cargo.toml").is_file())
    return next(found, None)


def _literal(value: Any) -> Any:
    """A file's name must not become a template."""
    if isinstance(value, dict):
        return {key: _literal(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_literal(each) for each in value]
    return value.replace("${{", "$${{") if isinstance(value, str) else value
