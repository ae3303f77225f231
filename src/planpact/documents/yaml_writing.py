"""JSON data as YAML that any reader takes for the same data."""

import io
import json
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

# What a reader of YAML 1.1 would take for something else.
_NEEDS_QUOTES = re.compile(r"(?i)(y|n|yes|no|on|off|=|<<|[-+.\d].*)$")


def to_yaml(value: Any) -> str:
    """No character that a terminal would act on is left bare."""
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer = _Representer
    yaml.default_flow_style, yaml.sort_base_mapping_type_on_output = False, False  # type: ignore[assignment]
    texts = json.dumps(value, ensure_ascii=False)
    yaml.width, yaml.allow_unicode = 2**30, texts.isprintable()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(value, stream)
    return stream.getvalue()


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        lines = text.split("\n")
        is_block = lines[1:] and lines[0][:1].strip() and all(map(str.isprintable, lines))
        is_plain = text.isprintable() and not _NEEDS_QUOTES.match(text)
        style = "|" if is_block and not text.endswith("\n\n") else None if is_plain else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Representer.add_representer(str, _Representer.represent_text)
