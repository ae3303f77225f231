"""A saved plan as the text of a file."""

import json
import pprint
from typing import Literal, get_args

from planpact.catalogue.entries import SavedPlan
from planpact.documents.values import thaw
from planpact.documents.yaml_writing import to_yaml
from planpact.exceptions import UsageError

Format = Literal["yaml", "json", "python"]

_MODULE = '''"""A plan. Import `PLAN`, or run this file with the options of `planpact run`."""

import json
import runpy
import sys
import tempfile
from pathlib import Path

NAME = {name!r}
REVISION = {revision}
PLAN = {plan}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plan.json")
        path.write_text(json.dumps(PLAN, indent=2))
        sys.argv[1:1] = ["run", str(path)]
        runpy.run_module("planpact", run_name="__main__")
'''


def exported(saved: SavedPlan, form: Format) -> str:
    """Each reads back as the same plan. No character that a terminal would act on is left bare."""
    plan = thaw(saved.plan)
    if form == "json":
        return json.dumps(plan, indent=2) + "\n"
    if form == "python":
        text = pprint.pformat(plan, width=92, sort_dicts=False).replace("\n", "\n" + " " * 7)
        return _MODULE.format(name=saved.name, revision=saved.revision, plan=text)
    if form != "yaml":
        raise UsageError(f"a format is one of {', '.join(get_args(Format))}, not {form!r}")
    return to_yaml(plan)
