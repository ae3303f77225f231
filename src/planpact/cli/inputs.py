"""What `run` and `validate` are given: plan files, and the actions to check them against."""

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import click

from planpact.actions.outcomes import describe
from planpact.actions.registry import Actions
from planpact.cli import settings
from planpact.documents.reading import Document, read_file, read_stream
from planpact.exceptions import UsageError
from planpact.plans.loading import as_plan
from planpact.steps.core import core_actions
from planpact.steps.file import file_actions
from planpact.steps.process import process_actions

actions_option = click.option(
    "--actions",
    "sources",
    multiple=True,
    metavar="FILE_OR_MODULE",
    help="Python code whose `actions` object adds step types. Repeatable.",
)
workspace_option = click.option(
    "--workspace", metavar="DIR", help="The folder that plans may touch. [default: .]"
)


def read_document(name: str) -> Document:
    return read_stream(sys.stdin.buffer, "<stdin>") if name == "-" else read_file(name)


def read_plan(name: str) -> Document:
    return as_plan(read_document(name))


def gather_actions(
    sources: Sequence[str],
    workspace: str = ".",
    allow_commands: Sequence[str] = (),
    store: str | None = None,
    sign_key: str | None = None,
) -> Actions:
    """The built-in actions and those of `sources`, whose files a plan cannot then rewrite."""
    modules = {source: _load(source) for source in settings.setting("actions", sources)}
    code = [path for module in modules.values() for path in _code_of(module)]
    protected = [*settings.FILES, *code, *filter(None, [store])]
    hidden = list(filter(None, [sign_key, settings.setting("sign_key")]))
    protected += [f"{each}.pub" for each in hidden]
    actions = core_actions(workspace, hidden=hidden)
    actions |= file_actions(workspace, protected=protected, hidden=hidden)
    actions |= process_actions(workspace, allow_commands=allow_commands)
    for source, module in modules.items():
        found = getattr(module, "actions", None)
        if not isinstance(found, Actions):
            raise UsageError(f"{source}: it has no `actions = Actions()` object")
        try:
            actions |= found
        except UsageError as error:
            raise UsageError(f"{source}: {error}") from None
    return actions


def _code_of(module: ModuleType) -> list[str]:
    """Where the next import of it would look: its package, or its file and what would hide that."""
    top = sys.modules.get(module.__name__.partition(".")[0], module)
    if folders := list(getattr(top, "__path__", ())):
        return folders
    if module.__file__ is None:
        return []
    stem = os.path.splitext(module.__file__)[0]
    return [module.__file__, stem, os.path.join(os.path.dirname(stem), "__pycache__")]


def _load(source: str) -> ModuleType:
    is_file = source.endswith(".py") or os.sep in source
    if is_file and not os.path.isfile(source):
        raise UsageError(f"{source}: there is no such file")
    try:
        if is_file:
            return _load_file(Path(source).absolute())
        sys.path.append(os.getcwd())
        return importlib.import_module(source)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        inside = [each for each in frames if each.name == "<module>"]
        where = f"{inside[-1].filename}:{inside[-1].lineno}" if inside else source
        raise UsageError(f"{where}: cannot be loaded: {describe(error)}") from None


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
