"""Problems in how a plan's steps depend on each other. The plan may also break its schema."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from planpact.documents.problems import MAX_SUGGESTIONS, Problem, did_you_mean, quote
from planpact.generated.errors import ErrorCode

Steps = Mapping[int, Mapping[str, Any]]
"""The steps that are objects, by position in the plan."""

_MAX_CYCLE_SHOWN = 20


def repeated_ids(steps: Steps, positions: Mapping[str, int]) -> Iterator[Problem]:
    if len(positions) == len(steps):
        return
    for index, step in steps.items():
        if isinstance(step.get("id"), str) and (first := positions[step["id"]]) != index:
            message = f"the id {quote(step['id'])} is already that of /steps/{first}"
            yield Problem(ErrorCode.INVALID_PAYLOAD, f"/steps/{index}/id", message)


def unresolved_dependencies(
    steps: Steps, positions: Mapping[str, int], reads: Mapping[int, Iterable[int]]
) -> Iterator[Problem]:
    """`reads` holds the other steps that each step's expressions read."""
    if _only_look_back(steps, positions, reads):
        return
    needs: dict[int, list[int]] = {}
    unknown = 0
    for index, step in steps.items():
        needs[index] = list(reads.get(index, ()))
        for field in "depends_on", "after":
            for place, name in named_in(step, field):
                path = f"/steps/{index}/{field}/{place}"
                if name not in positions:
                    unknown += 1
                    advice = did_you_mean(name, positions) if unknown <= MAX_SUGGESTIONS else None
                    message = f"no step has the id {quote(name)}"
                    yield Problem(ErrorCode.DEPENDENCY_UNRESOLVED, path, message, suggestion=advice)
                elif positions[name] == index:
                    message = f"step {quote(name)} depends on itself"
                    yield Problem(ErrorCode.DEPENDENCY_UNRESOLVED, path, message)
                else:
                    needs[index].append(positions[name])
    for cycle in _cycles(needs):
        names = [str(steps[index]["id"]) for index in cycle]
        if len(names) > _MAX_CYCLE_SHOWN:
            names[_MAX_CYCLE_SHOWN:] = [f"({len(names) - _MAX_CYCLE_SHOWN} more)"]
        message = f"dependency cycle: {' -> '.join([*names, names[0]])}"
        path = f"/steps/{cycle[0]}" + "/depends_on" * ("depends_on" in steps[cycle[0]])
        yield Problem(ErrorCode.DEPENDENCY_UNRESOLVED, path, message)


def _only_look_back(
    steps: Steps, positions: Mapping[str, int], reads: Mapping[int, Iterable[int]]
) -> bool:
    """Most plans are written in order, and so can have no cycle."""
    try:
        for index, step in steps.items():
            for name in *step.get("depends_on", ()), *step.get("after", ()):
                if positions[name] >= index:
                    return False
    except (KeyError, TypeError):
        return False
    return all(max(others, default=-1) < index for index, others in reads.items())


def named_in(step: Mapping[str, Any], field: str) -> list[tuple[int, str]]:
    listed = step.get(field)
    names = enumerate(listed if isinstance(listed, list) else ())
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
