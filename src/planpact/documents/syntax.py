"""What the JSON and YAML readers share."""

from attrs import Factory, define


class BadSyntax(Exception):
    """The text is not a document. `line` counts from 1."""

    def __init__(self, reason: str, line: int | None, suggestion: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = line
        self.suggestion = suggestion


@define
class Place:
    """The line on which a value starts, and the places of its members or items."""

    line: int
    children: "dict[str, Place]" = Factory(dict)
