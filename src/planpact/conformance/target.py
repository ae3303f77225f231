"""Finding the factory that `MODULE:FACTORY` names."""

import os
import sys
from functools import reduce

from planpact.actions import modules
from planpact.actions.outcomes import describe
from planpact.conformance.trial import Factory
from planpact.exceptions import UsageError


def split(target: str) -> tuple[str, str]:
    module, _, name = target.rpartition(":")
    named = all(part.isidentifier() for part in name.split("."))
    if not (module and named and target.isprintable()):
        raise UsageError(f"{target!r} is not MODULE:FACTORY, such as planpact:PlanExecutor")
    return module, name


def load(target: str) -> Factory:
    """It runs the module's code, so it is for the probes' own process."""
    source, name = split(target)
    sys.path.insert(0, os.getcwd())
    if modules.is_missing(source):
        raise UsageError(f"there is no file {source}")
    try:
        module = modules.imported(source)
    except BaseException as error:
        raise UsageError(f"importing it raised {describe(error)}") from None
    try:
        factory: object = reduce(getattr, name.split("."), module)
    except Exception as error:
        raise UsageError(f"{name} is not there: {describe(error)}") from None
    if not callable(factory):
        raise UsageError(f"{name} is a {type(factory).__name__}, which cannot be called")
    return factory
