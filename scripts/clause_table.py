"""Writes specs/checks.md, which maps each clause of specs/ to its checks.

Run it with the development environment's Python: `.venv/bin/python scripts/clause_table.py`.
It exits 1 if a clause has no check, or a check cites a clause that no spec declares.
"""

import argparse
import ast
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
TABLE = "specs/checks.md"
TESTS_SHOWN = 3
HEAD = """\
# Checks

`scripts/clause_table.py` generates this page, and CI fails if it is stale or a clause has no check.
**Audit** is what `planpact audit` rechecks in a journal, from `planpact.audit.clauses`. **Conform**
names the probes of `planpact.conformance.probes`. **Tests** are those marked `pytest.mark.clauses`.
"""

ByClause = Mapping[str, Sequence[str]]


class Checks(NamedTuple):
    audit: Mapping[str, str]
    probes: ByClause
    tests: ByClause


def declared_clauses(root: Path) -> dict[str, list[str]]:
    """The ids on each page that has any, by its file name."""
    pages = {
        page.name: re.findall(r"^- \*\*([A-Z]{3}-\d+)\*\*", page.read_text("utf-8"), re.M)
        for page in sorted(root.glob("specs/*.md"))
    }
    return {name: clauses for name, clauses in pages.items() if clauses}


def by_clause(checks: Iterable[tuple[str, Iterable[str]]]) -> ByClause:
    """Turns (name, clauses) pairs into the names that cite each clause."""
    found: dict[str, list[str]] = {}
    for name, clauses in checks:
        for clause in dict.fromkeys(clauses):
            found.setdefault(clause, []).append(name)
    return found


def marked_tests(root: Path) -> ByClause:
    return by_clause(
        (f"{path.relative_to(root)}::{node.name}", _cited_by(node))
        for path in sorted(root.glob("tests/**/test_*.py"))
        for node in ast.parse(path.read_bytes(), path).body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test")
    )


def _cited_by(test: ast.FunctionDef | ast.AsyncFunctionDef) -> list[str]:
    """An argument that is no literal comes back as its source, and so as an unknown clause."""
    return [
        str(argument.value) if isinstance(argument, ast.Constant) else ast.unparse(argument)
        for mark in test.decorator_list
        if isinstance(mark, ast.Call) and ast.unparse(mark.func) == "pytest.mark.clauses"
        for argument in mark.args
    ]


def problems(pages: Mapping[str, Sequence[str]], checks: Checks) -> list[str]:
    declared = [clause for clauses in pages.values() for clause in clauses]
    audit = {clause: ["the audit"] for clause in checks.audit}
    unchecked = [
        f"{clause} has no check" for clause in declared if not any(clause in it for it in checks)
    ]
    return unchecked + [
        f"{name} cites {clause}, which no spec declares"
        for column in (audit, checks.probes, checks.tests)
        for clause, names in column.items()
        if clause not in declared
        for name in names
    ]


def render(pages: Mapping[str, Sequence[str]], checks: Checks) -> str:
    lines = [HEAD]
    for page, clauses in pages.items():
        lines += [f"## [{page}]({page})", "", "| Clause | Audit | Conform | Tests |"]
        lines += ["|---|---|---|---|", *(_row(clause, checks) for clause in clauses), ""]
    return "\n".join(lines)


def _row(clause: str, checks: Checks) -> str:
    tests = checks.tests.get(clause, ())
    shown = [f"`{name}`" for name in tests[:TESTS_SHOWN]]
    if len(tests) > TESTS_SHOWN:
        shown.append(f"and {len(tests) - TESTS_SHOWN} more")
    probes = ", ".join(f"`{name}`" for name in checks.probes.get(clause, ()))
    cells = clause, checks.audit.get(clause, ""), probes, "<br>".join(shown)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def update(root: Path, checks: Checks, *, check_only: bool) -> int:
    """Writes the table or compares it, prints each problem, and returns the exit status."""
    pages, table = declared_clauses(root), root / TABLE
    found, text = problems(pages, checks), render(pages, checks)
    if not check_only:
        table.write_text(text, "utf-8")
    elif not table.exists() or table.read_text("utf-8") != text:
        found.append(f"{TABLE} is stale: run `.venv/bin/python scripts/clause_table.py`")
    for problem in found:
        print(problem, file=sys.stderr)
    return 1 if found else 0


def main() -> int:
    from planpact.audit.clauses import CHECKS
    from planpact.conformance.probes import PROBES

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if stale")
    probes = by_clause((probe.name, probe.clauses) for probe in PROBES)
    checks = Checks(CHECKS, probes, marked_tests(ROOT))
    return update(ROOT, checks, check_only=parser.parse_args().check)


if __name__ == "__main__":
    sys.exit(main())
