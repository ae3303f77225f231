"""`planpact approve`, `reject`, `resolve` and `cancel`. Each only records a decision."""

import asyncio
import shlex
from typing import Any

import click

from planpact.cli.output import F, json_option, print_json, say
from planpact.cli.settings import store_option
from planpact.cli.stored import as_option, find_run, opened
from planpact.documents.json_text import parse_json
from planpact.documents.syntax import BadSyntax
from planpact.driver.desk import Desk
from planpact.recovery.decisions import Verdict

_DONE = {
    "approve": "approved",
    "reject": "rejected",
    "output": "resolved as done",
    "retry": "to be retried",
    "fail": "resolved as failed",
}
_reason_option = click.option("--reason", metavar="TEXT", help="Why, for the journal.")


def _on_a_step(command: F) -> F:
    by = click.option("--by", metavar="NAME", required=True, help="Who decides. It is not checked.")
    run, step = click.argument("execution_id", metavar="ID"), click.argument("step")
    return run(step(by(_reason_option(store_option(json_option(command))))))


def _resuming(name: str, store: str | None) -> str:
    return shlex.join(["planpact", "resume", name, *as_option(store)])


def _decide(
    verdict: Verdict,
    output: Any = None,
    *,
    execution_id: str,
    step: str,
    by: str,
    reason: str | None,
    store: str | None,
    as_json: bool,
) -> None:
    summary = find_run(store, execution_id)
    name, root = summary.execution_id, summary.root or summary.execution_id
    with opened(store) as held:
        decided = asyncio.run(Desk(held).decide(name, step, verdict, by, reason, output))
        is_owned = asyncio.run(Desk(held).find(name)).owned
    if as_json:
        print_json({"execution_id": name, "decided": decided})
        return
    say(
        f"{', '.join(decided)}: {_DONE[verdict]}"
        if decided
        else f"{step}: already {_DONE[verdict]}"
    )
    if decided and not is_owned:
        say(f"it takes effect at: {_resuming(root, store)}")
        say("(give that the run's options again, such as --actions and --allow-command)")


@click.command("approve")
@_on_a_step
def approve(**given: Any) -> None:
    """Approve STEP's payload. STEP may be an item, as ID[3]; a bare id means all that now wait."""
    _decide("approve", **given)


@click.command("reject")
@_on_a_step
def reject(**given: Any) -> None:
    """Reject STEP's payload. STEP may be an item, as ID[3]; a bare id means all that now wait."""
    _decide("reject", **given)


@click.command("resolve")
@_on_a_step
@click.option("--output", metavar="JSON", help="It had its effect, and this is its output.")
@click.option("--retry", is_flag=True, help="It may be tried again, with the same idempotency key.")
@click.option("--fail", is_flag=True, help="It did not have its effect. Its on_failure applies.")
def resolve(output: str | None, retry: bool, fail: bool, **given: Any) -> None:
    """Say what came of STEP, which is in doubt."""
    if (output is not None) + retry + fail != 1:
        raise click.UsageError("give exactly one of --output, --retry and --fail")
    if output is None:
        _decide("retry" if retry else "fail", **given)
        return
    try:
        value = parse_json(output)
    except BadSyntax as error:
        raise click.BadParameter(error.reason, param_hint="--output") from None
    _decide("output", value, **given)


@click.command("cancel")
@click.argument("execution_id", metavar="ID")
@click.option("--by", metavar="NAME", help="Who asks. It is not checked.")
@_reason_option
@store_option
@json_option
def cancel(
    execution_id: str, by: str | None, reason: str | None, store: str | None, as_json: bool
) -> None:
    """Ask a run to stop. Its owner does so at once, or else the next `resume` does."""
    name = find_run(store, execution_id).execution_id
    with opened(store) as held:
        asked = asyncio.run(Desk(held).cancel(name, by, reason))
        summary, is_owned = asyncio.run(Desk(held).find(name))
    if as_json:
        print_json({"execution_id": name, "asked": asked})
    elif not asked:
        say(f"it has already ended, in {summary.status}")
    elif is_owned or summary.sealed:
        say("its owner has been asked to stop it")
    else:
        say(f"it has no owner; the cancel takes effect at: {_resuming(name, store)}")
