"""Loading the Python code that a user names, as a file or as a module."""

import importlib
import importlib.util
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType

from planpact.actions.outcomes import describe
from planpact.exceptions import UsageError


def code_of(module: ModuleType) -> list[str]:
    """Where the next import of it would look: its package, or its file and what would hide that."""
    top = sys.modules.get(module.__name__.partition(".")[0], module)
    if folders := list(getattr(top, "__path__", ())):
        return folders
    if module.__file__ is None:
        return []
    stem = os.path.splitext(module.__file__)[0]
    return [module.__file__, stem, os.path.join(os.path.dirname(stem), "__pycache__")]


def imported(source: str) -> ModuleType:
    """Raises whatever its code does."""
    if _is_file(source):
        return _load_file(Path(source).absolute())
    sys.path.append(os.getcwd())
    return importlib.import_module(source)


def is_missing(source: str) -> bool:
    return _is_file(source) and not os.path.isfile(source)


def load(source: str) -> ModuleType:
    if is_missing(source):
        raise UsageError(f"{source}: there is no such file")
    try:
        return imported(source)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        inside = [each for each in frames if each.name == "<module>"]
        where = f"{inside[-1].filename}:{inside[-1].lineno}" if inside else source
        raise UsageError(f"{where}: cannot be loaded: {describe(error)}") from None


def _is_file(source: str) -> bool:
    return source.endswith(".py") or os.sep in source


def _load_file(path: Path) -> ModuleType:
    """As a script would, it can import what lies beside it."""
    sys.path.append(str(path.parent))
    name = path.stem.replace(".", "_")
    while True:
        taken = (
            sys.modules[name].__spec__ if name in sys.modules else importlib.util.find_spec(name)
        )
        if taken and taken.origin == str(path):
            return importlib.import_module(name)
        if taken is None and name not in sys.modules:
            break
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a .py file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
