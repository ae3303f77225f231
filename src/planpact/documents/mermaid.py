"""Users' text in a Mermaid diagram."""

import re

# Anywhere in a line, two underscores are read as bold and "direction TB" as a command.
_UNSAFE = re.compile(r"[^A-Za-z0-9 _.,=!+'()\[\]-]|(?<=_)_|(?<=[Dd]irection) ")


def mermaid_text(words: str) -> str:
    return _UNSAFE.sub(lambda found: f"#{ord(found[0])};", words)
