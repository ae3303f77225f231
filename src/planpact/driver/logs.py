"""Events as lines of the standard `logging`. Nothing shows until the host sets that up."""

import logging

from planpact.driver.events import LEFT, Event

LOG = logging.getLogger("planpact")
LOG.addHandler(logging.NullHandler())

_LEVELS = {
    **dict.fromkeys(("plan_execution_failure", "plan_execution_partial"), logging.WARNING),
    **dict.fromkeys(("plan_execution_success", LEFT), logging.INFO),
    **dict.fromkeys(("step_failed", "step_retrying"), logging.INFO),
    **dict.fromkeys(("step_waiting", "step_in_doubt"), logging.INFO),
}
_FIELDS = "execution_id", "plan_name", "step_id", "action", "attempt", "parent_execution_id"


def wants_steps() -> bool:
    return LOG.isEnabledFor(logging.INFO)


def wants(name: str) -> bool:
    return LOG.isEnabledFor(_LEVELS.get(name, logging.DEBUG))


def log(event: Event) -> None:
    """Users' text is quoted, so that it cannot pass for a line of its own."""
    what = event.name.removeprefix("plan_").partition("_")[2].replace("_", " ")
    parts: list[tuple[str, object]] = [("execution %r", event.execution_id)]
    parts += [(" of %r", event.plan_name), (", step %r", event.step_id)]
    parts += [(", attempt %d", event.attempt), (": %s", what), (", for %d ms", event.wait_ms)]
    if error := event.error:
        parts += [(": %s", error.error_code), (" %r", error.message)]
    known = [each for each in parts if each[1] is not None]
    fields = {name: getattr(event, name) for name in _FIELDS}
    fields |= {"event": event.name, "error_code": error and error.error_code}
    try:
        LOG.log(
            _LEVELS.get(event.name, logging.DEBUG),
            "".join(form for form, _ in known),
            *(value for _, value in known),
            extra={"planpact": fields},
        )
    except (
        Exception
    ):  # A host's filter or handler. It is told as `logging` tells of its own faults.
        logging.Handler().handleError(logging.makeLogRecord({"msg": event.name}))
