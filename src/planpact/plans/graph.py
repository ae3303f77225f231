"""Problems in how a plan's steps depend on each other. The plan may also break its schema."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from planpact.documents.problems import MAX_SUGGESTIONS, Problem, did_you_mean, quote
from planpact.generated.errors import ErrorCode

Steps = Mapping[int, Mapping[str, Any]]
"""The steps that are objects, by position in the plan."""

IS_FINAL = "is in finally, which runs after all the other steps"
FINAL_ADVICE = "Move it to steps, or move what needs it to finally."

_MAX_CYCLE_SHOWN = 20
_OF_ITSELF = {"catches": "catches its own errors", "first_of": "is in its own first_of"}


def repeated_ids(steps: Steps, positions: Mapping[str, int], first_final: int) -> Iterator[Problem]:
    if len(positions) == len(steps):
        return
    for index, step in steps.items():
        if isinstance(step.get("id"), str) and (first := positions[step["id"]]) != index:
            place = f"/steps/{first}" if first < first_final else f"/finally/{first - first_final}"
            message = f"the id {quote(step['id'])} is already that of {place}"
            yield Problem(ErrorCode.INVALID_PAYLOAD, f"/steps/{index}/id", message)


def unresolved_dependencies(
    steps: Steps, positions: Mapping[str, int], reads: Mapping[int, Iterable[int]], first_final: int
) -> Iterator[Problem]:
    """`reads` holds the other steps that each step's expressions read."""
    if _only_look_back(steps, positions, reads):
        return
    needs: dict[int, list[int]] = {}
    races: dict[int, int] = {}
    unknown = 0
    for index, step in steps.items():
        needs[index] = list(reads.get(index, ()))
        for field in "depends_on", "after", "catches", "first_of":
            for place, name in named_in(step, field):
                other, advice = positions.get(name), None
                if other is None:
                    unknown += 1
                    advice = did_you_mean(name, positions) if unknown <= MAX_SUGGESTIONS else None
                    message = f"no step has the id {quote(name)}"
                elif other == index:
                    message = f"step {quote(name)} {_OF_ITSELF.get(field, 'depends on itself')}"
                elif index < first_final <= other:
                    message, advice = f"step {quote(name)} {IS_FINAL}", FINAL_ADVICE
                elif other < first_final <= index and field in _OF_ITSELF:
                    message = f"in finally, {field} can name only a step of finally"
                    advice = f"Test steps[{quote(name)}].status in when instead."
                elif field != "first_of":
                    needs[index].append(other)
                    continue
                elif races.setdefault(other, index) == index:
                    continue
                else:
                    race = quote(steps[races[other]].get("id"))
                    message = f"step {quote(name)} is already in the first_of of {race}"
                    advice = f"A step runs in one race. List {race} here, or make a second step."
                path = f"/steps/{index}/{field}/{place}"
                yield Problem(ErrorCode.DEPENDENCY_UNRESOLVED, path, message, suggestion=advice)
    # Two races that list each other form one cycle of turns, and one of ends.
    yield from dict.fromkeys(_cycle_problem(steps, it) for it in _cycles(_with_races(needs, races)))


def _with_races(needs: dict[int, list[int]], races: Mapping[int, int]) -> dict[int, list[int]]:
    """A `first_of` has its turn before its rivals, and ends after them. `~index` is its turn."""
    for race in dict.fromkeys(races.values()):
        needs[~race], needs[race] = needs[race], [~race]
    for rival, race in races.items():
        needs[race].append(rival)
        needs[~rival if ~rival in needs else rival].append(~race)
    return needs


def _cycle_problem(steps: Steps, cycle: list[int]) -> Problem:
    indices = list(dict.fromkeys(max(each, ~each) for each in cycle))
    if is_race := any("first_of" in steps[index] for index in indices):
        first = indices.index(min(indices))
        indices = indices[first:] + indices[:first]
    names = [str(steps[index].get("id")) for index in indices]
    if len(names) > _MAX_CYCLE_SHOWN:
        names[_MAX_CYCLE_SHOWN:] = [f"({len(names) - _MAX_CYCLE_SHOWN} more)"]
    message = f"dependency cycle: {' -> '.join([*names, names[0]])}"
    path = f"/steps/{indices[0]}" + "/depends_on" * ("depends_on" in steps[indices[0]])
    advice = "The steps of a first_of start after its own turn, and it ends after them."
    return Problem(
        ErrorCode.DEPENDENCY_UNRESOLVED, path, message, "error", advice if is_race else None
    )


def _only_look_back(
    steps: Steps, positions: Mapping[str, int], reads: Mapping[int, Iterable[int]]
) -> bool:
    """Most plans are written in order, and so can have no cycle."""
    try:
        for index, step in steps.items():
            if "catches" in step or "first_of" in step:
                return False
            for name in *step.get("depends_on", ()), *step.get("after", ()):
                if positions[name] >= index:
                    return False
    except (KeyError, TypeError):
        return False
    return all(max(others, default=-1) < index for index, others in reads.items())


def named_in(step: Mapping[str, Any], field: str) -> list[tuple[int | str, str]]:
    listed = step.get(field)
    names: Iterable[tuple[int | str, Any]] = enumerate(listed if isinstance(listed, list) else ())
    if field == "catches":
        names = [("step", listed.get("step"))] if isinstance(listed, dict) else []
    return [(place, name) for place, name in names if isinstance(name, str)]


def positions_of(steps: Steps) -> dict[str, int]:
    backwards = reversed(list(steps.items()))
    return {name: index for index, it in backwards if isinstance(name := it.get("id"), str)}


def _cycles(needs: Mapping[int, list[int]]) -> Iterator[list[int]]:
    """At least one cycle if there is any; those given share no step."""
    done: set[int] = set()
    for root in needs:
        if root in done:
            continue
        trail = {root: iter(needs[root])}
        while trail:
            following = next(trail[next(reversed(trail))], None)
            if following is None:
                done.add(trail.popitem()[0])
            elif following in trail:
                cycle = [trail.popitem()[0]]
                while cycle[-1] != following:
                    cycle.append(trail.popitem()[0])
                done.update(cycle)
                yield cycle[::-1]
            elif following not in done:
                trail[following] = iter(needs[following])
