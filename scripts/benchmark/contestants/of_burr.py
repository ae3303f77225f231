import sqlite3
import uuid
from functools import partial

from burr.core import ApplicationBuilder, GraphBuilder, State, action
from burr.core.parallelism import MapStates
from burr.core.persistence import SQLitePersister

from benchmark.contestants.serving import CHAIN, WIDTH, ran, serve


@action(reads=["n"], writes=["n"])
def noop(state: State) -> State:
    ran.append(None)
    return state.update(n=1)


class Spread(MapStates):
    reads = writes = ("n",)

    def action(self, state, inputs):
        return noop

    def states(self, state, context, inputs):
        return (state.update(n=n) for n in range(WIDTH))

    def reduce(self, state, states):
        return state.update(n=sum(each["n"] for each in states))


def runner(graph, first, last, persister=None):
    def run():
        builder = ApplicationBuilder().with_graph(graph).with_entrypoint(first).with_state(n=0)
        if persister:
            builder = builder.with_state_persister(persister)
        builder.with_identifiers(app_id=str(uuid.uuid4())).build().run(halt_after=[last])

    return run


def chain(is_stored):
    names = [f"s{n}" for n in range(CHAIN)]
    graph = GraphBuilder().with_actions(**dict.fromkeys(names, noop))
    graph = graph.with_transitions(*((names[n], names[n + 1]) for n in range(CHAIN - 1))).build()
    persister = None
    if is_stored:
        connection = sqlite3.connect("burr.db")
        connection.execute("PRAGMA journal_mode = WAL")
        persister = SQLitePersister("burr.db", connection=connection)
        persister.initialize()
    return runner(graph, names[0], names[-1], persister)


def fan_out():
    return runner(
        GraphBuilder().with_actions(all=Spread()).with_transitions().build(), "all", "all"
    )


serve(
    {
        "Burr in memory|chain|": partial(chain, False),
        "Burr in memory|fan-out|": fan_out,
        "Burr on SQLite, switched to WAL|chain|": partial(chain, True),
    }
)
