"""Finding the factory that `MODULE:FACTORY` names."""

import importlib
import importlib.util
import os
import sys
from functools import reduce
from pathlib import Path
from types import ModuleType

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
    is_file = source.endswith(".py") or os.sep in source
    if is_file and not os.path.isfile(source):
        raise UsageError(f"there is no file {source}")
    try:
        module = _load_file(Path(source).absolute()) if is_file else importlib.import_module(source)
    except BaseException as error:
        raise UsageError(f"importing it raised {describe(error)}") from None
    try:
        factory: object = reduce(getattr, name.split("."), module)
    except Exception as error:
        raise UsageError(f"{name} is not there: {describe(error)}") from None
    if not callable(factory):
        raise UsageError(f"{name} is a {type(factory).__name__}, which cannot be called")
    return factory


def _load_file(path: Path) -> ModuleType:
    """As a script would, it can import what lies beside it."""
    sys.path.insert(0, str(path.parent))
    name = path.stem.replace(".", "_")
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a .py file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
