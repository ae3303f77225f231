"""Five ways to tamper with the exports of examples/refunds: python forge.py JOURNALS INTO

It follows specs/journal.md alone, and makes every hash right again, as a careful forger would.
"""

import hashlib
import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Records = list[dict[str, Any]]


def edited_amount(records: Records) -> Records:
    call = next(it for it in records if it["kind"] == "call" and it["step"] == "refund[7]")
    call["body"]["payload"]["amount"] = 25
    return records


def cut_tail(records: Records) -> Records:
    return records[:-20]


def late_approval(records: Records) -> Records:
    approval = next(each for each in records if each.get("event") == "approved")
    records.remove(approval)
    last = [each for each in records if each.get("step") == approval["step"]][-1]
    records.insert(records.index(last) + 1, approval | {"at": last["at"]})
    return records


def wrong_outcome(records: Records) -> Records:
    for each in records:
        if each["kind"] == "result":
            each["body"]["result"] |= {"status": "success", "error": None}
        if "status" in each:
            each["status"] = "success"
    return records


def missing_run(records: Records) -> Records:
    return []


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def rehashed(records: Records) -> str:
    lines: list[str] = []
    head: str | None = None
    for seq, record in enumerate(records):
        detached = {name: record.pop(name) for name in ("salt", "body") if name in record}
        del record["hash"]
        record.update(seq=seq, prev=head)
        if detached:
            record["body_digest"] = sha256(detached["salt"] + compact(detached["body"]))
        head = sha256(compact(record))
        lines.append(compact({**record, "hash": head, **detached}) + "\n")
    return "".join(lines)


def forge(journals: Path, into: Path, change: Callable[[Records], Records]) -> None:
    folder = shutil.copytree(journals, into / change.__name__.replace("_", "-"))
    for path in folder.glob("*.jsonl"):
        records = [json.loads(line) for line in path.read_text().splitlines()]
        if records[-1]["status"] == "partial":
            path.write_text(text) if (text := rehashed(change(records))) else path.unlink()


if __name__ == "__main__":
    for each in edited_amount, cut_tail, late_approval, wrong_outcome, missing_run:
        forge(Path(sys.argv[1]), Path(sys.argv[2]), each)
