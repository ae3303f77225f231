"""A saved plan as the text of a file."""

import io
import json
import pprint
import re
from typing import Any, Literal, get_args

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from planpact.catalogue.entries import SavedPlan
from planpact.documents.values import thaw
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
# What a reader of YAML 1.1 would take for something else.
_NEEDS_QUOTES = re.compile(r"(?i)(y|n|yes|no|on|off|=|<<|[-+.\d].*)$")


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
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer = _Representer
    yaml.default_flow_style, yaml.sort_base_mapping_type_on_output = False, False  # type: ignore[assignment]
    texts = json.dumps(plan, ensure_ascii=False)
    yaml.width, yaml.allow_unicode = 2**30, texts.isprintable()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(plan, stream)
    return stream.getvalue()


class _Representer(SafeRepresenter):
    def represent_text(self, text: str) -> Any:
        lines = text.split("\n")
        is_block = lines[1:] and lines[0][:1].strip() and all(map(str.isprintable, lines))
        is_plain = text.isprintable() and not _NEEDS_QUOTES.match(text)
        style = "|" if is_block and not text.endswith("\n\n") else None if is_plain else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Representer.add_representer(str, _Representer.represent_text)
