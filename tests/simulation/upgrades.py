"""Worlds that an earlier release left unfinished, brought into today's store."""

import gzip
import json
import os
from functools import cache
from pathlib import Path

from planpact.journal.records import RecordBatch
from planpact.kernel.addresses import ROLLBACK, under
from planpact.kernel.inbox import Decision
from planpact.recovery.history import History, open_waits
from planpact.stores.formats import wake_time
from planpact.stores.protocol import Batch, Claim, Summary
from tests.building import ROOT


@cache
def _worlds():
    """UNFINISHED_WORLDS may name a larger file than those that are kept."""
    own = os.environ.get("UNFINISHED_WORLDS")
    files = [Path(own)] if own else sorted(ROOT.glob("tests/released/kept/*/unfinished.jsonl.gz"))
    return [line for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]


def left_world(random):
    return json.loads(random.choice(_worlds()))


async def put_in(store, world):
    """Returns the ids of its roots. The last has not ended."""
    journals = {it["execution_id"]: (Summary(**it), text) for it, text in world["journals"]}
    roots = [name for name, (summary, _) in journals.items() if not summary.root]
    for root in roots:
        names = [name for name, (it, _) in journals.items() if root in (name, it.root)]
        histories = {name: History(name, journals[name][1].split("\n")) for name in names}
        claim, paths, waits = Claim(root, lambda news: None), {root: ""}, open_waits(histories)
        summary, text = journals[root]
        unfinished = [name for name, each in histories.items() if not each.sealed]
        opening, rest = text.split("\n", 1)
        batches = [(summary._replace(sealed=False), 0, opening)]
        batches += [(journals[name][0], 0, journals[name][1]) for name in names[1:]]
        for each, seq, lines in [*batches, (summary, 1, rest)]:
            history, own = histories[each.execution_id], paths[each.execution_id]
            for step in history.recorded():
                paths |= dict.fromkeys(step.children, under(own, step.address))
            paths[history.rollback] = under(own, ROLLBACK)
            records = RecordBatch(seq, lines.count("\n") + 1, history.head, lines)
            opened = {it.step: it for it in waits if it.execution_id == history.id}
            each = each._replace(path=own, wake_at=wake_time(history, unfinished))
            store.append(Batch(each, records, claim, waits=opened))
        store.release(claim)
        theirs = [Decision(**it) for it in world["decisions"] if it["execution_id"] in histories]
        if root == roots[-1] and theirs:
            await store.decide(root, theirs)
    return roots
