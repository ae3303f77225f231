import asyncio

from dbos import DBOS

from benchmark.contestants.serving import CHAIN, WIDTH, ran, serve

DBOS(config={"name": "bench", "system_database_url": "sqlite:///dbos.db", "log_level": "ERROR"})


@DBOS.step()
def plain():
    ran.append(None)
    return 1


@DBOS.step()
async def awaited():
    ran.append(None)
    return 1


@DBOS.workflow()
def chain():
    for _ in range(CHAIN):
        plain()


@DBOS.workflow()
async def fan_out():
    await asyncio.gather(*(awaited() for _ in range(WIDTH)))


async def await_fan_out():
    await fan_out()


DBOS.launch()
serve({"DBOS on SQLite|chain|": lambda: chain, "DBOS on SQLite|fan-out|": lambda: await_fan_out})
