"""What a probe tells the suite as it goes, so that nothing is lost if its process dies."""

from typing import Literal, NamedTuple

from planpact.documents.problems import shorten
from planpact.documents.values import valid_text


class Note(NamedTuple):
    kind: Literal["kept", "broken", "unseen", "stopped", "awaiting", "done", "lost"]
    """`kept`, `broken` and `unseen` are said of a clause, and `stopped` of a probe that could not
    go on. `awaiting` names the clause that is broken if no other note follows. `done` answers a
    request, and `lost` says why the process can do no more."""
    clause: str = ""
    text: str = ""


def one_line(text: str) -> str:
    """Text from an executor, made safe to print."""
    words = valid_text(shorten(text, 400)).split()
    return "".join(each if each.isprintable() else "?" for each in " ".join(words))
