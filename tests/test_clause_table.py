import pytest

from scripts.clause_table import Checks, by_clause, marked_tests, update

SPEC = "# Shop\n\n- **PAY-1** It pays.\n- **PAY-2** *(ours)* Once, as\n  PAY-1 says.\n"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "specs").mkdir()
    (tmp_path / "tests/deep").mkdir(parents=True)
    (tmp_path / "specs/shop.md").write_text(SPEC)
    (tmp_path / "specs/notes.md").write_text("No clause is declared here, not even PAY-3.\n")
    return tmp_path


def mark(project, *arguments, definition="def test_{}"):
    """One test for each text, in a file that cannot be imported."""
    tests = (
        f"@pytest.mark.clauses({text})\n@other\n{definition.format(number)}(): ...\n"
        for number, text in enumerate(arguments)
    )
    (project / "tests/deep/test_shop.py").write_text("import absent\n" + "".join(tests))


def status(project, audit=None, probes=(), check_only=False):
    checks = Checks(audit or {}, by_clause(probes), marked_tests(project))
    return update(project, checks, check_only=check_only)


def test_each_clause_has_a_row_with_its_checks_and_at_most_three_tests(project):
    mark(project, *['"PAY-1"'] * 5, definition="async def test_{}")
    assert status(project, {"PAY-2": "a | b"}, [("one", ["PAY-2"]), ("two", ["PAY-2"])]) == 0
    tests = "".join(f"`tests/deep/test_shop.py::test_{number}`<br>" for number in range(3))
    assert (project / "specs/checks.md").read_text().splitlines()[-6:] == [
        "## [shop.md](shop.md)",
        "",
        "| Clause | Audit | Conform | Tests |",
        "|---|---|---|---|",
        f"| PAY-1 |  |  | {tests}and 2 more |",
        r"| PAY-2 | a \| b | `one`, `two` |  |",
    ]


@pytest.mark.parametrize("check_only", [False, True])
def test_a_clause_with_no_check_fails_until_it_has_one_of_any_kind(project, capsys, check_only):
    mark(project, '"PAY-1"')
    assert status(project, {"PAY-2": "once"}) == status(project, probes=[("a", ["PAY-2"])]) == 0
    status(project)
    capsys.readouterr()
    assert status(project, check_only=check_only) == 1
    assert capsys.readouterr().err == "PAY-2 has no check\n"


def test_a_mark_on_what_is_no_test_is_no_check(project):
    mark(project, '"PAY-1", "PAY-2"', definition="def helper_{}")
    assert status(project) == 1


def test_a_check_that_cites_an_unknown_clause_fails(project, capsys):
    mark(project, '"PAY-1", "PAY-2", "PAY-5"', "*NAMES")
    assert status(project, {"PAY-3": "more"}, [("probe", ["PAY-4"])]) == 1
    assert capsys.readouterr().err.splitlines() == [
        "the audit cites PAY-3, which no spec declares",
        "probe cites PAY-4, which no spec declares",
        "tests/deep/test_shop.py::test_0 cites PAY-5, which no spec declares",
        "tests/deep/test_shop.py::test_1 cites *NAMES, which no spec declares",
    ]


def test_a_missing_or_stale_table_fails_the_check_and_is_left_as_it_is(project, capsys):
    table = project / "specs/checks.md"
    mark(project, '"PAY-1", "PAY-2"')
    assert (status(project, check_only=True), table.exists()) == (1, False)
    assert (status(project), status(project, check_only=True)) == (0, 0)
    before = table.read_text()
    mark(project, '"PAY-1"', '"PAY-2"')
    assert (status(project, check_only=True), table.read_text()) == (1, before)
    assert capsys.readouterr().err.count("specs/checks.md is stale") == 2
