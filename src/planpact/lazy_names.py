"""A package's public names, imported on first use."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module


def lazy_getattr(package: str, homes: Mapping[str, str]) -> Callable[[str], object]:
    """A module `__getattr__`. `homes` maps each name to its module under `planpact`."""

    def __getattr__(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(f"planpact.{homes[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return __getattr__
