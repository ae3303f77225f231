"""`planpact run --enqueue`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from planpact.cli.output import EXIT_FINDINGS, print_json, say, warn
from planpact.cli.report import print_problems
from planpact.documents.reading import Document
from planpact.exceptions import InvalidPlan
from planpact.executor import PlanExecutor
from planpact.plans.context import ExecutionContext

if TYPE_CHECKING:
    from planpact.temporal import TemporalExecutor


async def enqueue(
    executor: "PlanExecutor | TemporalExecutor",
    document: Document,
    context: ExecutionContext,
    before: Callable[[], Awaitable[object]],
    as_json: bool,
) -> int:
    """Prints only the run's id on standard output, for a script. Returns the exit status."""
    for key in context.environment:
        warn(f"warning: only the name of --env {key} is stored; give its value to the worker")
    async with executor:
        await before()
        try:
            name = await executor.enqueue(document.value, context)
        except InvalidPlan as error:
            said = "the plan was refused, and nothing was stored"
            if as_json:
                problems = [each.to_dict() for each in document.locate(error.problems)]
                print_json({"error": said, "problems": problems})
            else:
                print_problems(error.problems, document, warn)
                warn(f"planpact: {said}")
            return EXIT_FINDINGS
        note_repeat(context, name)
        print_json((await executor.status(name)).to_dict()) if as_json else say(name)
    return 0


def note_repeat(context: ExecutionContext, name: str) -> None:
    if context.key is not None and name != context.execution_id:
        warn(f"planpact: the key {context.key!r} belongs to execution {name}; no new run is made")
