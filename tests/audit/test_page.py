"""`runs report`, in a real browser."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import sync_playwright

from planpact import PlanExecutor, StepError
from tests.building import flow, node, plan, run, step

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=\"document.title='ran'\"></title></style><script>1</script>"
_QUIET = ("quic", "background-networking", "component-update", "sync")


@pytest.fixture
def shown(cli, actions, tmp_path):
    """Runs a plan, and opens its report. Fails if the page asks for anything, or logs an error."""

    @actions.register("insult")
    async def insult(payload):
        raise StepError("<b>CODE", HOSTILE)

    def report(document, damage=None):
        with PlanExecutor(actions=actions, store=tmp_path / "s.db") as executor:
            name = run(executor, document).execution_id
        if damage:
            with closing(sqlite3.connect(tmp_path / "s.db")) as database, database:
                database.execute(damage)
        assert cli("runs", "report", name, "--store", "s.db", "--output", "r.html").returncode == 0
        path = next(
            filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None
        )
        assert path, "these tests need Chromium on PATH"
        playwright = sync_playwright().start()
        closers.append(playwright.stop)
        browser = playwright.chromium.launch(
            executable_path=path, args=[f"--disable-{each}" for each in _QUIET]
        )
        closers.append(browser.close)
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.on("request", lambda it: it.url.endswith("r.html") or troubles.append(it.url))
        page.on("console", lambda it: troubles.append(it.text))
        page.goto((tmp_path / "r.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 1200
        return page

    closers, troubles = [], []
    yield report
    for close in reversed(closers):
        close()
    assert troubles == []


def colour(page, step_id):
    box = page.locator(f"svg a[href='#step-{step_id}'] rect")
    return box.evaluate("it => getComputedStyle(it).stroke")


def test_the_page_tells_a_run_and_users_text_stays_text(shown):
    steps = [
        node("a", "echo"),
        node("b", "insult", after=["a"], retry={"max_attempts": 2, "backoff_ms": 30}),
        node("c", "echo", depends_on=["b"]),
    ]
    page = shown(flow(*steps, name=HOSTILE))
    assert page.title() == f"{HOSTILE}: failure"
    assert page.locator("img, script, b").count() == 0
    assert len({colour(page, each) for each in "abc"}) == 3
    assert (page.locator("svg .edge").count(), page.locator("svg .edge.after").count()) == (2, 1)
    bars = [each.bounding_box()["x"] for each in page.locator("#step-b i").all()]
    assert (len(bars), bars) == (3, sorted(bars))
    assert page.locator(".error .error").first.inner_text().split("\n") == [
        "caused by: <b>CODE (error)",
        HOSTILE,
    ]
    text = page.inner_text("body")
    assert all(each in text for each in ("integrity passed", "back_off", "notify_error_handler"))


def test_a_thousand_steps_stay_readable_and_the_one_that_failed_stands_alone(shown):
    fetches = [node(f"f{n}", "fail" if n == 377 else "echo", on_failure="skip") for n in range(500)]
    chain = [node(f"c{n}", "echo", after=[f"c{n - 1}"]) for n in range(1, 500)]
    page = shown(flow(*fetches, node("c0", "echo", after=[it["id"] for it in fetches]), *chain))
    assert page.locator("svg .node text.quiet").all_text_contents() == [
        "499 steps · succeeded",
        "fail · failed",
        "500 steps · succeeded",
    ]
    assert page.evaluate("document.documentElement.scrollHeight") < 2400
    assert page.locator(".timeline tbody tr").count() == 1000
    page.click(".squares .bad")
    assert 0 < page.locator("#step-f377").bounding_box()["y"] < 800


@pytest.mark.parametrize(
    ("document", "damage", "told"),
    [
        (plan(step(1, "echo")), None, "1. echo"),
        ({"name": [], "steps": 7}, None, "INVALID_PAYLOAD"),
        (flow(node("a", "echo")), "DELETE FROM commits WHERE seq > 0", "unfinished"),
        (
            flow(node("a", "echo")),
            "UPDATE commits SET lines = replace(lines, '{}', '[]')",
            "JRN-11",
        ),
        (flow(node("a", "echo")), "UPDATE commits SET lines = x'ff'", "JRN-1"),
    ],
)
def test_any_run_has_a_page(shown, document, damage, told):
    assert told in shown(document, damage).inner_text("body")
