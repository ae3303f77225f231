import pytest

from planpact import PlanExecutor
from planpact.plans.one_step import outcome_of, plan_of
from planpact.steps.core import core_actions
from planpact.steps.file import file_actions

FILES = """
    a.js build/b.js build/.c.js build/x/d.js build/x/y/e.ts other/build/f.js
    app/[id]/[slug].tsx app/{a,b} log1 logx
    """
UNDER_BUILD = "build/.c.js build/b.js build/x/d.js"


@pytest.fixture
def do(tmp_path):
    for name in FILES.split():
        (path := tmp_path / "work" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("")
    (tmp_path / "secret.js").write_text("")
    (tmp_path / "work/build/out").symlink_to(tmp_path)
    actions = file_actions(tmp_path / "work") | core_actions(tmp_path / "work")
    with PlanExecutor(actions=actions) as executor:

        def call(action, **payload):
            """The paths that it lists, or its output, or its error's code."""
            output, error = outcome_of(executor.run(plan_of(action, payload, 9000), inputs=payload))
            if error or "entries" not in output:
                return error.error_code if error else output
            return " ".join(each["path"] for each in output["entries"])

        yield call


@pytest.mark.parametrize("recursive", [False, True])
@pytest.mark.parametrize(
    ("pattern", "listed"),
    [
        ("build/**/*.js", UNDER_BUILD),
        ("./build//**/**/*.js", UNDER_BUILD),
        ("build/*.js", "build/.c.js build/b.js"),
        ("**/*.js", f"a.js {UNDER_BUILD} other/build/f.js"),
        ("./*.js", "a.js"),
        ("build/x/**", "build/x/d.js build/x/y build/x/y/e.ts"),
        ("build/**/", "build/x build/x/y"),
        ("*/x/*.{js,{ts,tsx}}", "build/x/d.js"),
        ("{build,absent}/{b,x/d}.js", "build/b.js build/x/d.js"),
        ("app/[id]/*", "app/[id]/[slug].tsx"),
        ("**/[slug].tsx", "app/[id]/[slug].tsx"),
        ("app/{a,b}", "app/{a,b}"),
        ("log[[:digit:]]", "log1"),
        ("log[^0-9]", "logx"),
        *((each, "") for each in ("build/*.py", "*(1).pdf", "*(copy)*", "*[\\:|]*")),
        *((each, "BAD_PATTERN") for each in ("*.js,*.ts", "*.{py, js}", "*.{js}")),
        ("buld/**/*.js", "FILE_NOT_FOUND"),
        ("../*.js", "PATH_NOT_ALLOWED"),
        ("/*", "PATH_NOT_ALLOWED"),
        ("build/out/*", "PATH_NOT_ALLOWED"),
        *((each, "BAD_PATTERN") for each in ("", "*/../..", "build\\*.js", "!*.js", "*.@(js)")),
        *((each, "BAD_PATTERN") for each in ("log{1..3}", "*.js|*.ts", "{a,b,c}" * 50)),
    ],
)
def test_a_pattern_lists_its_matches_or_is_refused(do, pattern, recursive, listed):
    assert do("file.list", pattern=pattern, recursive=recursive) == listed


@pytest.mark.parametrize(
    ("payload", "listed"),
    [
        ({"path": "build/**/*.js"}, UNDER_BUILD),
        ({"path": "build/", "pattern": "x/*.js"}, "build/x/d.js"),
        ({"path": "b*", "pattern": "*.js", "recursive": True}, UNDER_BUILD),
        ({"pattern": "build/", "recursive": True}, "build other/build"),
        ({"path": "app/[id]"}, "app/[id]/[slug].tsx"),
        ({"path": "app/[name]"}, "FILE_NOT_FOUND"),
        ({"path": "build/[xy]"}, "FILE_NOT_FOUND"),
        ({"path": "a.js"}, "NOT_A_FOLDER"),
    ],
)
def test_the_path_is_a_pattern_unless_it_exists(do, payload, listed):
    assert do("file.list", **payload) == listed


@pytest.mark.parametrize(
    ("action", "more"),
    [
        ("file.remove", {"missing_ok": True}),
        ("wait", {"until": "not exists"}),
        ("file.read", {}),
        ("file.hash", {}),
        ("file.copy", {"to": "new"}),
        ("file.move", {"to": "new"}),
    ],
)
def test_an_action_on_one_path_refuses_a_pattern_and_takes_a_name_like_one(do, action, more):
    assert do(action, path="build/*.js", **more) == "BAD_PATTERN"
    more = {} if action == "wait" else more
    assert isinstance(do(action, path="app/[id]/[slug].tsx", **more), dict)


def test_what_matches_nothing_is_missing(do):
    assert do("file.remove", path="gone/*.js", missing_ok=True)["removed"] is False


def test_a_name_with_brackets_is_not_mistaken_for_its_neighbour(do):
    assert do("file.remove", path="log[1]", missing_ok=True)["removed"] is False
    assert do("file.read", path="log[1]") == "FILE_NOT_FOUND"


@pytest.mark.parametrize(("to", "code"), [("new/", "NOT_A_FILE"), ("~/a", "PATH_NOT_ALLOWED")])
def test_no_file_is_made_under_a_name_that_was_not_meant(do, to, code):
    before = do("file.list")
    assert do("file.write", path=to, content="") == code
    assert do("file.copy", path="a.js", to=to) == do("file.move", path="a.js", to=to) == code
    assert do("file.list") == before
    assert do("file.copy", path="other", to="new/")["to"] == "new/"
