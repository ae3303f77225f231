import os

import pytest

from planpact import PlanExecutor, UsageError
from planpact.steps.file import file_actions
from tests.building import plan, run, step, uid


@pytest.fixture
def work(tmp_path):
    work, outside = tmp_path / "work", tmp_path / "work-outside"
    for folder in (
        work / "docs/deep",
        work / ".git",
        work / "vendor/lib/.git",
        work / "data",
        outside,
    ):
        folder.mkdir(parents=True)
    for name in "docs/a.txt", "docs/deep/b.md", ".git/config", "data/runs.db", "pyproject.toml":
        (work / name).write_text("abc")
    (outside / "secret").write_text("secret")
    for name, target in {
        "out": outside,
        "secret-link": outside / "secret",
        "dangling": outside / "new",
        "git-link": ".git",
        "docs-link": "docs",
        "loop": "loop",
    }.items():
        (work / name).symlink_to(target)
    return work


@pytest.fixture
def do(work):
    executor = PlanExecutor(actions=file_actions(work, protected=[work / "data/runs.db"]))

    def call(name, **payload):
        """The output, or the error's code."""
        result = run(executor, plan(step(1, f"file.{name}", payload)))
        return result.error.cause.error_code if result.error else result.result_payload[uid(1)]

    return call


def everything(folder):
    return {
        (parent, name): os.path.isfile(path := os.path.join(parent, name)) and os.stat(path)[6:9:2]
        for parent, folders, files in os.walk(folder)
        for name in folders + files
    }


def test_what_is_written_reads_back_exactly(do, work):
    assert do("write", path="new/é.txt", content="é\r\n") == {"path": "new/é.txt", "size": 4}
    assert (work / "new/é.txt").read_bytes() == b"\xc3\xa9\r\n"
    assert do("read", path="docs/../new/é.txt")["content"] == "é\r\n"
    assert do("read", path=str(work / "docs-link/a.txt"))["content"] == "abc"


def test_a_rewrite_keeps_the_mode_and_leaves_a_hard_link_alone(do, work):
    secret = work.parent / "work-outside/secret"
    secret.chmod(0o750)
    os.link(secret, work / "hard")
    do("write", path="hard", content="new")
    assert (secret.read_text(), (work / "hard").stat().st_mode & 0o777) == ("secret", 0o750)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_reads_the_same_however_it_was_saved(do, work, encoding):
    (work / "saved").write_text("café", encoding=encoding)
    assert do("read", path="saved") == {"path": "saved", "content": "café"}


def test_other_encodings_are_named_not_guessed(do, work):
    (work / "saved").write_text("café", encoding="cp1252")
    assert do("read", path="saved") == "FILE_NOT_TEXT"
    assert do("read", path="saved", encoding="cp1252")["content"] == "café"


def test_list(do):
    assert do("list", path="docs")["entries"] == [
        {"path": "docs/a.txt", "size": 3, "type": "file"},
        {"path": "docs/deep", "size": 0, "type": "folder"},
    ]
    found = do("list", recursive=True, pattern="*[dt]")["entries"]
    assert [each["path"] for each in found] == [
        ".git",
        "docs/a.txt",
        "docs/deep/b.md",
        "out",
        "vendor/lib/.git",
    ]


def test_copy_move_and_remove(do, work):
    (work / "docs/link").symlink_to(work / "secret-link")
    assert do("copy", path="docs", to="x/copy") == {"path": "docs", "to": "x/copy"}
    assert do("read", path="x/copy/link") == "PATH_NOT_ALLOWED"
    assert do("copy", path="docs", to="x/copy") == "FILE_EXISTS"
    assert do("copy", path="docs", to="x/copy", overwrite=True)["to"] == "x/copy"
    do("move", path="x/copy", to="y/moved")
    assert ((work / "y/moved/deep/b.md").read_text(), (work / "x/copy").exists()) == ("abc", False)
    assert do("remove", path="y", recursive=True) == {"path": "y", "removed": True}
    assert do("remove", path="y", missing_ok=True) == {"path": "y", "removed": False}


def test_removing_a_link_leaves_what_it_points_at(do, work):
    assert do("remove", path="out", recursive=True)["removed"]
    assert (work.parent / "work-outside/secret").exists()


def test_mkdir_and_hash(do, work):
    assert [do("mkdir", path="a/b") for _ in range(2)] == [{"path": "a/b"}] * 2
    assert (work / "a/b").is_dir()
    abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"  # FIPS 180-2
    assert do("hash", path="docs/a.txt")["digest"] == abc


@pytest.mark.parametrize(
    ("name", "payload", "code"),
    [
        ("read", {"path": "absent"}, "FILE_NOT_FOUND"),
        ("read", {"path": "docs"}, "NOT_A_FILE"),
        ("read", {"path": "pipe"}, "NOT_A_FILE"),
        ("read", {"path": "big"}, "FILE_TOO_LARGE"),
        ("read", {"path": "x" * 5000}, "FILE_ERROR"),
        ("list", {"path": "docs/a.txt"}, "NOT_A_FOLDER"),
        ("write", {"path": "docs", "content": ""}, "NOT_A_FILE"),
        ("write", {"path": "docs/a.txt", "content": "", "overwrite": False}, "FILE_EXISTS"),
        ("remove", {"path": "docs"}, "FOLDER_NOT_EMPTY"),
        ("move", {"path": "big", "to": "docs/a.txt"}, "FILE_EXISTS"),
        ("move", {"path": "absent", "to": "new/name"}, "FILE_NOT_FOUND"),
        ("copy", {"path": "docs", "to": "docs/deep/again"}, "FILE_ERROR"),
    ],
)
def test_a_failure_has_a_code_of_its_own_and_changes_nothing(do, work, name, payload, code):
    os.mkfifo(work / "pipe")
    (work / "big").write_bytes(b"x" * (8 * 2**20 + 1))
    before = everything(work)
    assert (do(name, **payload), everything(work)) == (code, before)


@pytest.mark.parametrize(
    ("name", "path", "limit", "enough", "said"),
    [
        ("read", "docs/a.txt", "max_read_bytes", 3, "is 3 bytes, larger than the limit of 2 bytes"),
        ("list", "docs", "max_entries", 2, "more than 1 entries (max_entries): 2"),
    ],
)
def test_the_host_sets_the_limits_and_a_refusal_quotes_them(work, name, path, limit, enough, said):
    def error_with(value):
        executor = PlanExecutor(actions=file_actions(work, **{limit: value}))
        return run(executor, plan(step(1, f"file.{name}", {"path": path}))).error

    assert (error_with(enough), error_with(2**70)) == (None, None)
    assert said in error_with(enough - 1).cause.message


@pytest.mark.parametrize("limit", ["max_read_bytes", "max_entries", "max_undo_bytes"])
@pytest.mark.parametrize("value", [0, -1, 1.5, True, "8", None])
def test_a_limit_is_a_positive_integer(tmp_path, limit, value):
    with pytest.raises(UsageError, match=f"{limit} is an integer from 1, not {value!r}"):
        file_actions(tmp_path, **{limit: value})


def test_each_action_says_in_one_line_what_it_does(tmp_path):
    actions = file_actions(tmp_path)
    assert {len(actions[name].function.__doc__.splitlines()) for name in actions} == {1}


OUTSIDE = ["../work-outside/secret", "docs/../../work-outside/secret", "out/secret", "..", "a\0b"]
OUTSIDE += ["out/../work-outside/secret", "absent/../out/secret", "loop/../out/secret", "ABSOLUTE"]
PROTECTED = [".git/config", ".git/hooks/new", ".GIT/config", "git-link/config", "vendor/lib/.git/x"]
PROTECTED += ["data/runs.db", "data/runs.db-wal", "planpact.toml", "pyproject.toml", ".planpact/x"]


def changes_to(path):
    yield "write", {"path": path, "content": "changed"}
    yield "mkdir", {"path": path}
    yield "copy", {"path": "docs/a.txt", "to": path, "overwrite": True}
    if path not in ("secret-link", "dangling"):  # These act on a link, not on what it points at.
        yield "move", {"path": "docs/a.txt", "to": path, "overwrite": True}
        yield "move", {"path": path, "to": "taken"}
        yield "remove", {"path": path, "recursive": True}


@pytest.mark.parametrize("path", [*OUTSIDE, "secret-link", "dangling"])
def test_nothing_outside_the_workspace_is_reached(do, work, path):
    path = path.replace("ABSOLUTE", str(work.parent / "work-outside/secret"))
    before = everything(work.parent)
    reads = [(name, {"path": path}) for name in ("read", "list", "hash")]
    for name, payload in [*reads, ("copy", {"path": path, "to": "taken"}), *changes_to(path)]:
        assert do(name, **payload) == "PATH_NOT_ALLOWED", (name, payload)
    assert everything(work.parent) == before


@pytest.mark.parametrize("path", PROTECTED)
def test_the_store_the_settings_and_git_cannot_be_changed(do, work, path):
    before = everything(work)
    for name, payload in changes_to(path):
        assert do(name, **payload) == "PATH_NOT_ALLOWED", (name, payload)
    assert everything(work) == before


@pytest.mark.parametrize("path", [".", "", "data", "vendor"])
def test_nor_can_a_folder_that_holds_them_be_taken_away(do, path):
    assert do("remove", path=path, recursive=True) == "PATH_NOT_ALLOWED"
    assert do("move", path=path, to="elsewhere") == "PATH_NOT_ALLOWED"


def test_nor_can_they_be_written_by_copying_a_folder_over_them(do, work):
    do("write", path="staged/runs.db", content="forged")
    assert do("copy", path="staged", to="data", overwrite=True) == "PATH_NOT_ALLOWED"
    assert (work / "data/runs.db").read_text() == "abc"


def test_a_folder_copied_over_a_link_does_not_write_through_it(do, work):
    do("write", path="staged/out/secret", content="forged")
    assert do("copy", path="staged", to=".", overwrite=True) == "PATH_NOT_ALLOWED"
    assert (work.parent / "work-outside/secret").read_text() == "secret"


@pytest.mark.parametrize("link", ["out", "git-link"])
@pytest.mark.parametrize("path", ["docs/a.txt", "docs"])
def test_a_move_onto_a_link_replaces_the_link_and_does_not_go_through_it(do, work, link, path):
    behind = (work / link).resolve()
    before = everything(behind)
    assert do("move", path=path, to=link, overwrite=True) == {"path": path, "to": link}
    assert (everything(behind), (work / link).is_symlink()) == (before, False)


def test_a_copy_does_not_write_through_a_link_that_it_has_just_made(do, work):
    do("write", path="from/b/secret", content="forged")
    (work / "from/a").symlink_to(work.parent / "work-outside")
    (work / "to").mkdir()
    (work / "to/b").symlink_to("a")
    assert do("copy", path="from", to="to", overwrite=True) == "PATH_NOT_ALLOWED"
    assert (work.parent / "work-outside/secret").read_text() == "secret"


def test_a_folder_cannot_be_moved_to_where_it_would_bring_in_a_protected_file(work):
    actions = file_actions(work, protected=[work / "later/runs.db"])
    (work / "docs/runs.db").write_text("forged")
    move = step(1, "file.move", {"path": "docs", "to": "later"})
    assert (
        run(PlanExecutor(actions=actions), plan(move)).error.cause.error_code == "PATH_NOT_ALLOWED"
    )


def test_the_live_store_is_never_opened_as_that_would_drop_its_locks(work):
    reads = [("file.hash", {"path": f"live/s.db{suffix}"}) for suffix in ("", "-shm")]
    reads += [("file.read", {"path": "live/s.db"}), ("file.copy", {"path": "live", "to": "backup"})]
    with PlanExecutor(actions=file_actions(work), store=work / "live/s.db") as executor:
        result = run(
            executor, plan(*(step(n, *it, on_failure="skip") for n, it in enumerate(reads)))
        )
    assert [it.error.cause.error_code for it in result.steps.values()] == ["PATH_NOT_ALLOWED"] * 4
