"""Reading the files that commands are given."""

import json
import sys
from typing import Any, BinaryIO

import click

from planpact.cli.output import warn
from planpact.documents.json_text import parse_json
from planpact.documents.reading import Document, read_file, read_stream, too_large
from planpact.documents.syntax import BadSyntax
from planpact.documents.values import MAX_DOCUMENT_BYTES
from planpact.exceptions import UsageError
from planpact.plans.loading import as_plan


def read_document(name: str, *, quiet: bool = False) -> Document:
    """Its warnings go to standard error, unless the caller reports them itself."""
    document = read_stream(sys.stdin.buffer, "<stdin>") if name == "-" else read_file(name)
    for each in () if quiet else document.warnings:
        warn(f"{each} [{each.code}]")
    return document


def read_plan(name: str, *, quiet: bool = False) -> Document:
    return as_plan(read_document(name, quiet=quiet))


def json_in(text: str, option: str) -> Any:
    try:
        return parse_json(text)
    except BadSyntax as error:
        raise click.BadParameter(error.reason, param_hint=option) from None


def read_text(file: BinaryIO) -> str:
    data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise UsageError(f"{file.name}: {too_large(file)}")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{file.name}:{line}: not {error.encoding.upper()} text") from None
