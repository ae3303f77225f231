"""Giving everything in a chart a name that both the format and generated Python can hold."""

import keyword
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from itertools import count

from attrs import frozen

from planpact.contracts.codegen.source import pascal_case, snake_case, upper_case
from planpact.contracts.importing.chart import Chart, Named
from planpact.documents.problems import quote

_MAX_LENGTH = 64
_WORDS = frozenset(
    {*keyword.kwlist, "true", "false", "null", "state", "context", "payload", "active"}
)


@frozen
class Scope:
    """Names that must differ from each other, even as `in_python` spells them."""

    noun: str
    in_python: Callable[[str], str]
    reserved: Collection[str] = ()
    is_lower_case: bool = False

    def names(self, wanted: Iterable[Named], chart: Chart | None) -> dict[Named, str]:
        """Of two that clash, the earlier keeps its name. Each change is noted in the chart."""
        given: dict[Named, str] = {}
        taken: set[str] = set()
        for each in sorted(
            wanted, key=lambda it: (it.is_invented, self.mended(it.name) != it.name)
        ):
            stem = name = self.mended(each.name)
            numbers = count(2)
            while self.in_python(name) in taken:
                suffix = f"_{next(numbers)}"
                name = stem[: _MAX_LENGTH - len(suffix)] + suffix
            taken.add(self.in_python(name))
            given[each] = name
            if chart and name != each.name and not each.is_invented:
                chart.note(each.line, f"the {self.noun} {quote(each.name)} is now {name}")
        return given

    def mended(self, name: str) -> str:
        text = "".join(
            it for it in unicodedata.normalize("NFKD", name) if not unicodedata.combining(it)
        )
        if not re.fullmatch("[A-Za-z][A-Za-z0-9_.-]*", text):
            text = re.sub("[^A-Za-z0-9_.-]+", "_", text).strip("_.-")
            text = text if text[:1].isalpha() else f"{self.noun}_{text}".rstrip("_")
        if self.is_lower_case and not re.fullmatch("[a-z][a-z0-9_]*", text):
            text = upper_case(text).lower()
        return f"{text}_" if text in self.reserved else text[:_MAX_LENGTH]


MACHINES = Scope("machine", snake_case)
STATES = Scope("state", upper_case)
EVENTS = Scope("event", pascal_case, ("state",))
EFFECTS = Scope("effect", snake_case)
FACTS = Scope("guard", snake_case, _WORDS, is_lower_case=True)
VARIABLES = Scope("data", snake_case, _WORDS, is_lower_case=True)
TRANSITIONS = Scope("transition", str)
