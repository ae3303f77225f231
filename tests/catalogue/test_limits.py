import asyncio

import pytest

from planpact import PlanExecutor, UsageError
from planpact.catalogue import Catalogue
from tests.building import flow, node


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"note": "n" * 10_001}, "up to 10,000 characters, not 10,001$"),
        ({"name": "n" * 5000}, "1 to 255 printable characters, not 5,000$"),
    ],
)
def test_an_error_at_a_limit_names_the_limit_and_the_size(tmp_path, given, said):
    with (
        PlanExecutor(store=tmp_path / "runs.db") as executor,
        pytest.raises(UsageError, match=said),
    ):
        asyncio.run(Catalogue(executor).save(flow(node("a", "value")), **given))
