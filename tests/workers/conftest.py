import pytest

from planpact import PlanExecutor


@pytest.fixture(params=["memory", "sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def hosts(request, actions, tmp_path):
    """Makes executors of one store. In memory they are all one, so they cannot differ."""
    made, store = [], None if request.param == "memory" else tmp_path / "s.db"
    if request.param == "postgres":
        store = request.getfixturevalue("postgres").new_database()

    def make(*, differs=False, **options):
        if store is None and differs:
            pytest.skip("a store in memory has one executor")
        if store or not made:
            made.append(PlanExecutor(**{"actions": actions, "store": store} | options))
        return made[-1]

    make.store = store
    yield make
    for each in made:
        each.close()
