"""Whether a value of one shape can be given where another is needed."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from planpact.documents.problems import did_you_mean, quote
from planpact.expressions.kinds import BOOLEAN, NULL, NUMBER, STRING
from planpact.expressions.shapes import Option, Shape, common

_MAX_DEPTH = 6
_MAX_COMPARISONS = 100
_MAX_NAMES = 300
"""Of the keys or the listed values that advice is chosen from."""


class Misfit(NamedTuple):
    where: str
    """Inside the value, as an expression would go on to say it."""
    expected: str
    found: str
    suggestion: str | None = None
    certain: bool = True
    """False where null or an empty list would fit, and nothing else."""


def misfit(given: Shape, needed: Shape) -> Misfit | None:
    """None if some value may have both shapes, or if it would take too long to tell."""
    return _misfit(given, needed, 0, iter(range(_MAX_COMPARISONS, 0, -1)))


def _misfit(given: Shape, needed: Shape, depth: int, budget: Iterator[int]) -> Misfit | None:
    if not given or depth > _MAX_DEPTH:
        return None
    inner: list[Misfit] = []
    null_fits = False
    for one in given.options:
        for other in needed.options:
            for kind in sorted(common(one, other)):
                if kind == "null":
                    null_fits = True
                elif found := _inside(kind, one, other, depth, budget):
                    inner.append(found)
                else:
                    return None
    if null_fits and NULL in (given.kinds, needed.kinds):
        return None
    top = Misfit("", str(needed), str(given), _conversion(given, needed))
    likeliest = min(inner, key=lambda each: each.certain, default=top)
    return likeliest._replace(certain=likeliest.certain and not null_fits)


def _inside(
    kind: str, given: Option, needed: Option, depth: int, budget: Iterator[int]
) -> Misfit | None:
    if not (given.schemas and needed.schemas and kind in ("array", "object") and next(budget, 0)):
        return None
    if kind == "array" and (found := _misfit(given.item(), needed.item(), depth + 1, budget)):
        may_be_empty = given.may_be_empty and needed.may_be_empty
        return found._replace(where=f"[]{found.where}", certain=found.certain and not may_be_empty)
    found_inside = []
    for key in dict.fromkeys(needed.required + given.required) if kind == "object" else ():
        member, wanted = given.member(key), needed.member(key)
        if not member:
            return Misfit("", f"an object with the key {quote(key)}", "one that never has it")
        if not wanted:
            advice = did_you_mean(key, islice(Shape([needed]).keys, _MAX_NAMES))
            return Misfit("", f"an object with no key {quote(key)}", "one that has it", advice)
        if found := _misfit(member, wanted, depth + 1, budget):
            found_inside.append(found._replace(where=f".{key}{found.where}"))
    return max(found_inside, key=lambda each: each.certain, default=None)


def _conversion(given: Shape, needed: Shape) -> str | None:
    have, want = given.kinds - NULL, needed.kinds - NULL
    if have & want:
        words = [each for each in (needed.values or [])[:_MAX_NAMES] if isinstance(each, str)]
        first = next(iter(given.values or ()), None)
        return did_you_mean(first, words) if isinstance(first, str) else None
    if "array" in have and given.item().kinds & want:
        return "Pick one item, as in x[0], or run the step for_each of them."
    if "object" in have and (
        keys := [k for k in islice(given.keys, _MAX_NAMES) if given.member(k).kinds & want]
    ):
        return f"Read one of its keys: {', '.join(keys[:10])}."
    if "array" in want and needed.item().kinds & have:
        return "Put it in a list, as in [x]."
    if want == STRING:
        return "Convert it with str(...)."
    if want == BOOLEAN:
        return "Compare it, as in x != null or len(x) > 0."
    if want and want <= NUMBER and have == STRING:
        return f"Convert it with {'float' if want == NUMBER else 'int'}(...)."
    return None
