"""A plan against the schema of its version, with the mend for each slip that is common."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from attrs import evolve

from planpact.documents.problems import Problem, pointer_parts
from planpact.generated.contract import CONTRACT
from planpact.generated.errors import ErrorCode
from planpact.generated.models import Approval, Plan, Retry

if TYPE_CHECKING:
    import cattrs

_ONLY_IN_VERSION_2 = {"inputs", "outputs", "max_parallel", "retry", "when", "after", "for_each"}
_ONLY_IN_VERSION_2 |= {"approval", "undo", "rollback", "budget"}
# What other tools call our fields, in lower case and with no _ or -.
_ELSEWHERE = {
    **dict.fromkeys(("needs", "requires", "dependencies", "deps"), "depends_on"),
    **dict.fromkeys(("if", "condition"), "when"),
    **dict.fromkeys(("loop", "map", "withitems", "each"), "for_each"),
    **dict.fromkeys(("with", "args", "arguments", "params", "parameters"), "payload"),
    **dict.fromkeys(("uses", "tool", "run"), "action"),
    **dict.fromkeys(("retries", "retrypolicy"), "retry"),
    **dict.fromkeys(("onerror", "continueonerror"), "on_failure"),
    **dict.fromkeys(("concurrency", "parallelism"), "max_parallel"),
    **dict.fromkeys(("tasks", "jobs"), "steps"),
    "retryableerrorcodes": "codes",
    "attempts": "max_attempts",
}


def version_of(document: Any) -> int:
    """The version that it has; or, where that is missing or wrong, the one that it looks like."""
    if not isinstance(document, dict):
        return 1
    stated = document.get("version")
    if stated in (1, "1", 2, "2"):
        return int(stated)
    return 1 if "created_at" in document and "id" in document else 2


def fits_schema(document: Any) -> bool:
    return CONTRACT.schema(f"plan_v{version_of(document)}").accepts(document)


def structure(document: Mapping[str, Any]) -> Plan:
    """Of a document that fits its schema. Payloads and other free data are shared, not copied."""
    return _converter().structure(document, Plan)


def retry_of(document: Mapping[str, Any]) -> Retry:
    return _converter().structure(document, Retry)


def schema_problems(document: Any) -> Iterator[Problem]:
    version = version_of(document)
    for problem in _mismatches(document, version):
        yield evolve(problem, suggestion=_mend(problem, version) or problem.suggestion)


def _mismatches(document: Any, version: int) -> Iterator[Problem]:
    whole, code = CONTRACT.schema(f"plan_v{version}"), ErrorCode.INVALID_PAYLOAD
    steps = document.get("steps") if isinstance(document, dict) else None
    if version == 1 or not isinstance(steps, list) or not steps:
        yield from whole.problems(document, code)
        return
    # Step by step, as the validator gathers every error in a value before it gives the first.
    yield from whole.problems({**document, "steps": [None]}, code, unknown=["/steps/0"])
    one = CONTRACT.schema("plan_v2/$defs/step")
    for index, step in enumerate(steps):
        yield from one.problems(step, code, f"/steps/{index}")


def _mend(problem: Problem, version: int) -> str | None:
    last = "".join(pointer_parts(problem.path)[-1:])
    if (problem.path, problem.expected) == ("", "version"):
        return f"Add `version: {version}`."
    if problem.message.startswith("unknown field"):
        if version == 1:
            return "That needs `version: 2`." if last in _ONLY_IN_VERSION_2 else None
        meant = _ELSEWHERE.get(re.sub("[-_]", "", last.lower()))
        if meant in str(problem.expected).split(", "):
            return f'Did you mean "{meant}"?'
    elif version == 1:
        is_name = re.fullmatch(r"/steps/\d+/id", problem.path)
        return "A plan with `version: 2` can name its steps." if is_name else None
    elif (last, problem.found) == ("on_failure", '"retry"'):
        return "Give the step `retry: {max_attempts: 3}`; on_failure says what follows that."
    elif last == "retry" and problem.expected == "an object":
        return "Write `retry: {max_attempts: 3}`."
    elif (problem.path, problem.found) == ("/steps", "an object"):
        return "Start each step with `- id: NAME`."
    return None


@cache
def _converter() -> "cattrs.Converter":
    import cattrs

    converter = cattrs.Converter(detailed_validation=False)
    free = (dict[str, Any], str | bool | None, str | list[Any] | None)
    converter.register_structure_hook_func(lambda kind: kind in free, lambda value, _: value)
    names = (list[str], list[str] | None)
    converter.register_structure_hook_func(lambda kind: kind in names, lambda value, _: value[:])
    converter.register_structure_hook_func(
        lambda kind: kind == bool | Approval | None,
        lambda value, _: converter.structure(value, Approval) if isinstance(value, dict) else value,
    )
    # The schema takes 1.0 for the integer 1.
    converter.register_structure_hook_func(lambda kind: kind == Literal[1, 2], lambda v, _: int(v))
    return converter
