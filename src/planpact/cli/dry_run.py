"""`planpact run --dry-run`."""

import json

import click

from planpact.cli.output import EXIT_FINDINGS, print_json, say, table
from planpact.cli.report import print_problems
from planpact.documents.problems import shorten
from planpact.documents.reading import Document
from planpact.plans.admission import admit
from planpact.plans.checks import Registered
from planpact.plans.context import ExecutionContext
from planpact.plans.copies import Application
from planpact.plans.limits import Limits
from planpact.plans.preview import preview

_MAX_PAYLOAD_SHOWN = 2000


def show_dry_run(
    source: Document, context: ExecutionContext, actions: Registered, limits: Limits, as_json: bool
) -> int:
    """Returns the exit status: 1 if the plan would be refused, or a step is sure to fail."""
    submission = admit(Application.of(source.value, context), actions, limits, context.started_at)
    steps = preview(submission.program, submission.inputs, limits)
    if as_json:
        problems = source.locate(submission.problems)
        # A misfit is told as its step's reason.
        shown = [{k: v for k, v in it._asdict().items() if k != "misfit"} for it in steps]
        print_json({"steps": shown, "problems": [it.to_dict() for it in problems]})
    elif submission.problems:
        print_problems(submission.problems, source)
        say("dry run: the plan would be refused")
    else:
        rows = [[it.stage, it.fate, it.step, it.action, it.reason or ""] for it in steps]
        for step, line in zip(steps, table(rows, status_column=1), strict=True):
            click.echo(line)
            if step.payload:
                text = json.dumps(step.payload, ensure_ascii=False)
                say(f"     {shorten(text, _MAX_PAYLOAD_SHOWN)}")
        say()
        say("dry run: nothing was run or stored")
    return EXIT_FINDINGS if submission.problems or any(it.fate == "fail" for it in steps) else 0
