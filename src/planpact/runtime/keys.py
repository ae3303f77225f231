"""One run for a key: submitting the same again gives the first, wherever that stands."""

import asyncio
from contextlib import suppress

from planpact.contracts.runtime import to_document
from planpact.documents.values import same_value
from planpact.exceptions import CannotResume, DuplicateExecution, ExecutionOwned, ExecutionWaiting
from planpact.kernel.addresses import is_id
from planpact.plans.checks import PlanCheck
from planpact.plans.copies import Application
from planpact.runtime.execution import Host
from planpact.runtime.queries import RunQueries
from planpact.runtime.root import Root
from planpact.runtime.taking_over import resumed
from planpact.stores.protocol import Store

_POLL_S = 0.05


async def first_with_key(store: Store, application: Application) -> str | None:
    """The id of the run that has its key. Raises DuplicateExecution if that was asked otherwise."""
    key = application.context.document.get("key")
    if not isinstance(key, str) or is_id(key) or not (found := await store.find(key)):
        return None
    name = found.summary.execution_id
    if (given := await RunQueries(store).given(found.summary)) is None:  # It has just been pruned.
        return None
    theirs, ours = PlanCheck(given["plan"]), PlanCheck(application.plan)
    inputs = [each.get("inputs", {}) for each in (given["context"], application.context.document)]
    if _are_same(theirs, ours) and same_value(
        *(theirs.inputs.with_defaults(it) if isinstance(it, dict) else it for it in inputs)
    ):
        return name
    raise DuplicateExecution(name, key)


def _are_same(first: PlanCheck, second: PlanCheck) -> bool:
    """One may spell out a default that the other leaves out."""
    if same_value(first.document, second.document):
        return True
    return bool(first.plan and second.plan) and same_value(
        to_document(first.plan), to_document(second.plan)
    )


async def taken_over(host: Host, name: str, application: Application) -> Root | None:
    """None while another owner has it."""
    found, context = await RunQueries(host.store).find(name), application.context
    if found.summary.set_aside and not found.summary.sealed:
        said = f"execution {name} has that key, and is set aside: {found.summary.set_aside}"
        raise CannotResume(f"{said}. Resume it or cancel it")
    if found.summary.sealed or not found.owned:
        with suppress(ExecutionOwned):
            return await resumed(host, name, context.environment or {}, context.secrets or {})
    return None


async def joined(
    host: Host, name: str, application: Application, *, waits_for_people: bool
) -> Root:
    """Waits until it has ended or has no owner, so a retry after a crash finishes the first run."""
    while not (root := await taken_over(host, name, application)):
        if not waits_for_people:
            status = await RunQueries(host.store).status(name)
            passes = any(each.reason in ("sleep", "limit") for each in status.waiting)
            if status.status == "waiting" and not passes:
                raise ExecutionWaiting(status)
        await asyncio.sleep(_POLL_S)
    return root
