"""Starting a contract folder from the template."""

import shutil
from pathlib import Path

from planpact.exceptions import UsageError

_TEMPLATE = Path(__file__).with_name("template")


def start_contract(folder: Path) -> list[Path]:
    """Returns the files made. If any of them exists already, none is."""
    names = sorted(each.relative_to(_TEMPLATE) for each in _TEMPLATE.rglob("*") if each.is_file())
    taken = [*folder.glob("contract.*"), *(folder / it for it in names if (folder / it).exists())]
    if taken:
        raise UsageError(f"{taken[0]} exists already; choose another folder")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(_TEMPLATE / name, folder / name)
    return [folder / name for name in names]
