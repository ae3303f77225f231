"""docs/service.md, and its example as real processes."""

import shutil
import signal
from contextlib import closing, suppress

import psutil
import pytest

from tests.building import ROOT, uid
from tests.guides import blocks, follow
from tests.servers import free_port
from tests.service.deploying import EXAMPLE, GUIDE, Deployment
from tests.service.trading import Trade, client_of, trade
from tests.stores.test_every_store import in_loop
from tests.workers.helping import until


def test_the_guides_python_is_the_examples():
    source = (EXAMPLE / "app.py").read_text()
    assert [each in source for each in blocks(GUIDE, "python")] == [True, True]


@pytest.mark.slow
def test_the_guides_commands_take_an_order_through_a_deploy(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    page = tmp_path / "service.md"
    page.write_text((ROOT / GUIDE).read_text().replace("8000", str(free_port())))
    try:
        follow(page, tmp_path, STORE="runs.db", no_proxy="127.0.0.1")
    except BaseException:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(int((tmp_path / "service.pid").read_text())).terminate()
        raise
    deeds = [it.split()[:2] for it in (tmp_path / "ledger.txt").read_text().splitlines()]
    assert deeds == [["A1", "shipped"], ["A1", "mailed"]]


@pytest.mark.slow
@in_loop
async def test_each_refusal_has_the_status_that_the_guide_gives(tmp_path):
    order = {"customer": "c9", "cents": 900}
    with closing(Deployment(tmp_path, "runs.db")) as service:
        await service.start()
        async with client_of(service) as http:
            assert (await http.put("/orders/A1", json=order)).status_code == 202
            for method, path, body, status in [
                ("GET", "/orders/A2", None, 404),
                ("POST", "/orders/A2/payment", {"event": "e"}, 404),
                ("POST", "/orders/A1/approval", {"by": "ada"}, 409),
                ("POST", "/orders/A1/finding", {"by": "ada", "parcel": None}, 409),
                ("PUT", "/orders/A1", order | {"cents": 901}, 409),
                ("PUT", "/orders/A2", order | {"cents": 0}, 422),
                ("PUT", f"/orders/{uid(7)}", order, 400),
                ("GET", "/waits/godot", None, 400),
            ]:
                reply = await http.request(method, path, json=body)
                assert reply.status_code == status, (path, reply.text)
        assert service.complaints() == []


@pytest.mark.slow
@in_loop
async def test_sigterm_in_the_middle_of_a_shipment_leaves_nothing_in_doubt(tmp_path):
    with closing(Deployment(tmp_path, "runs.db")) as service:
        shop = tmp_path / "shop.py"  # The warehouse's reply is slower than the server's stop.
        shop.write_text(shop.read_text().replace("0.1)  # So is", "1)  # So is"))
        await service.start()
        async with client_of(service) as http:
            day = Trade(service, http)
            await day.place("c9", "A1")
            await day.ask("POST", "/orders/A1/payment", {"event": "e"})
            await until(lambda: day.waiting("approval"))
            await day.ask("POST", "/orders/A1/approval", {"by": "ada"})
            ((*_, pid), *_) = await until(service.ledger)
            await service.stop(pid, signal.SIGTERM)
            await service.start()
            while (status := (await day.ask("GET", "/orders/A1"))["status"]) != "success":
                assert status in ("running", "interrupted")
        assert [it[1] for it in service.ledger()] == ["shipped", "mailed"]


@pytest.mark.slow
@pytest.mark.timeout(300)
@in_loop
async def test_killed_and_redeployed_under_load_it_ends_every_order_and_repeats_nothing(
    tmp_path, location
):
    await trade(tmp_path, location, orders=40, kills=4)


@pytest.mark.slow
@in_loop
async def test_it_does_not_start_on_a_store_that_cannot_be_read(tmp_path):
    (tmp_path / "runs.db").write_text("This is not a database.")
    with (
        closing(Deployment(tmp_path, "runs.db")) as service,
        pytest.raises(AssertionError, match=r"(?s)StoreError.*Application startup failed"),
    ):
        await service.start()
