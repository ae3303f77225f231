"""PostgreSQL servers that take no writes, and sessions that are no good any more."""

import asyncio
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from planpact import PlanExecutor, StoreError
from planpact.catalogue import Catalogue
from tests.building import eventually, flow, node
from tests.servers import Postgres, Standby
from tests.stores.test_postgres import GOOD, chain, is_valid
from tests.stores.test_reading import OWNER, check_every_read
from tests.stores.test_stores import python

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def postgres():
    """Not the session's, whose many databases each standby would copy."""
    with closing(Postgres()) as server:
        yield server


@pytest.fixture
def url(postgres):
    yield (url := postgres.new_database())
    name, admin = url.rpartition("/")[2], postgres.url("postgres")
    postgres.sql(admin, f"DROP DATABASE {name}")


def set_read_only(postgres, url, value):
    """For new sessions. Turning it on ends the others, as a demotion does."""
    name, admin = url.rpartition("/")[2], postgres.url("postgres")
    postgres.sql(admin, f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")
    if value == "on":
        ours = f"FROM pg_stat_activity WHERE datname = '{name}'"
        postgres.sql(admin, f"SELECT pg_terminate_backend(pid) {ours}")


def refusals(server):
    return (server.folder / "log").read_text().count("in a read-only transaction")


def test_a_run_and_a_save_wait_for_a_demoted_server_and_repeat_nothing(
    actions, calls, postgres, url
):
    actions.register("demote")(lambda payload: set_read_only(postgres, url, "on"))
    plan = flow(node("a", "demote"), node("b", "echo", {"n": 1}, after=["a"]))
    with PlanExecutor(actions=actions, store=url) as executor, ThreadPoolExecutor() as threads:

        def save():
            set_read_only(postgres, url, "on")
            return asyncio.run(Catalogue(executor).save(GOOD, name="kept")).revision

        for work, wanted in (lambda: is_valid(executor, executor.run(plan)), True), (save, 1):
            before, done = refusals(postgres), threads.submit(work)
            eventually(lambda before=before: refusals(postgres) > before)
            set_read_only(postgres, url, "off")
            assert done.result() == wanted
        assert [each.status for each in asyncio.run(executor.executions())] == ["success"]
    assert calls == [{"n": 1}]


def test_a_server_that_stays_read_only_is_read_and_is_written_once_it_is_not(
    actions, postgres, url
):
    with PlanExecutor(actions=actions, store=url, limits={"store_wait_ms": 300}) as executor:
        first = executor.run(GOOD)
        set_read_only(postgres, url, "on")
        with pytest.raises(StoreError, match=r"read-only transaction; tried for 300 ms"):
            executor.run(GOOD)
        assert (len(asyncio.run(executor.executions())), is_valid(executor, first)) == (1, True)
        set_read_only(postgres, url, "off")
        assert executor.run(GOOD).status == "success"


def test_of_two_hosts_the_one_that_takes_writes_is_used(actions, postgres, url):
    with closing(Standby(postgres)) as standby:
        both = url.replace("@127.0.0.1", f"@127.0.0.1:{standby.port},127.0.0.1")
        with PlanExecutor(actions=actions, store=both, limits={"store_wait_ms": 2000}) as executor:
            assert is_valid(executor, executor.run(GOOD))


def test_a_run_waits_on_a_standby_until_that_is_promoted(actions, calls, postgres, url):
    with PlanExecutor(actions=actions, store=url) as executor:
        executor.run(chain(1))
    with closing(Standby(postgres)) as standby, ThreadPoolExecutor() as threads:
        there = standby.url(url.rpartition("/")[2])
        with PlanExecutor(actions=actions, store=there) as executor:
            done = threads.submit(executor.run, chain(2))
            eventually(lambda: refusals(standby))
            standby.promote()
            assert is_valid(executor, done.result())
    assert [each["n"] for each in calls] == [0, 0, 1]


@pytest.mark.parametrize(
    "state", ["08006", "08P01", "25006", "25P03", "26000", "40001", "57P01", "57P02", "57P03"]
)
def test_an_error_that_passes_is_tried_again(actions, calls, postgres, url, state):
    """Every third insert fails, be it a quiet commit or part of a transaction."""
    with PlanExecutor(actions=actions, store=url) as executor:
        executor.run(flow(node("a", "fail")))
        postgres.sql(
            url,
            f"""CREATE SEQUENCE public.inserts;
            CREATE FUNCTION public.fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF nextval('public.inserts') % 3 = 0 THEN RAISE SQLSTATE '{state}'; END IF;
                RETURN NEW; END $$;
            CREATE TRIGGER fail BEFORE INSERT ON planpact.commits
                FOR EACH ROW EXECUTE PROCEDURE public.fail()""",
        )
        result = executor.run(chain(8))
        assert (result.status, is_valid(executor, result)) == ("success", True)
    assert [each["n"] for each in calls[1:]] == [*range(8)]


def test_no_session_is_kept_after_an_error_that_is_not_known(actions, url):
    with PlanExecutor(actions=actions, store=url) as executor:
        executor.run(GOOD)

        async def reset_it():  # As a proxy might.
            store = Catalogue(executor)._store
            await store.ask(lambda it: it.sql.write("RESET search_path"), writes=True)

        asyncio.run(reset_it())
        with pytest.raises(StoreError, match="does not exist"):
            executor.run(GOOD)
        assert executor.run(GOOD).status == "success"


def test_a_change_to_the_catalogue_is_not_repeated_if_its_commit_has_no_answer(url, monkeypatch):
    run, commits = psycopg.Connection.execute, []

    def cut_off(session, statement, *given):
        cursor = run(session, statement, *given)
        if statement == b"COMMIT":
            commits.append(session.close())
            raise psycopg.OperationalError("the answer was lost")
        return cursor

    with PlanExecutor(store=url) as executor:
        asyncio.run(Catalogue(executor).save(GOOD, name="kept"))
        monkeypatch.setattr(psycopg.Connection, "execute", cut_off)
        with pytest.raises(StoreError, match="the answer was lost"):
            asyncio.run(Catalogue(executor).archive("kept"))
    assert len(commits) == 1


def test_a_server_that_is_shutting_down_is_waited_for_from_the_first(actions, postgres, url):
    with PlanExecutor(actions=actions, store=url) as executor, ThreadPoolExecutor() as threads:
        log = postgres.folder / "log"
        with psycopg.connect(url):  # A smart shutdown waits for it, and lets no one else in.
            before = log.read_text().count("smart shutdown")
            stopped = threads.submit(postgres.stop, signal.SIGTERM)
            eventually(lambda: log.read_text().count("smart shutdown") > before)
            before, done = (
                log.read_text().count("shutting down"),
                threads.submit(executor.run, GOOD),
            )
            eventually(lambda: done.done() or log.read_text().count("shutting down") > before + 4)
        stopped.result()
        postgres.start()
        assert done.result().status == "success"


@pytest.fixture
def filled(url):
    python(OWNER, url, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).wait()
    return url.rpartition("/")[2]


def test_a_role_that_may_only_select_can_read_in_every_way(postgres, url, filled):
    postgres.sql(
        url,
        """CREATE ROLE viewer LOGIN PASSWORD 'p'; GRANT USAGE ON SCHEMA planpact TO viewer;
        GRANT SELECT ON ALL TABLES IN SCHEMA planpact TO viewer""",
    )
    check_every_read(f"postgresql://viewer:p@127.0.0.1:{postgres.port}/{filled}")


def test_a_standby_can_be_read_in_every_way(postgres, filled):
    with closing(Standby(postgres)) as standby:
        check_every_read(standby.url(filled))


def test_an_older_server_is_refused_with_the_version_needed(url, monkeypatch):
    monkeypatch.setattr(psycopg.ConnectionInfo, "server_version", 90624)
    with (
        PlanExecutor(store=url) as executor,
        pytest.raises(StoreError, match=r"needs PostgreSQL 10 or later, and this server is 9\.6$"),
    ):
        executor.run(GOOD)
