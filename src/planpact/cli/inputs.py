"""Reading the files that commands are given."""

import json
import sys
from typing import BinaryIO

from planpact.documents.reading import Document, read_file, read_stream
from planpact.documents.values import MAX_DOCUMENT_BYTES, describe_size
from planpact.exceptions import UsageError
from planpact.plans.loading import as_plan


def read_document(name: str) -> Document:
    return read_stream(sys.stdin.buffer, "<stdin>") if name == "-" else read_file(name)


def read_plan(name: str) -> Document:
    return as_plan(read_document(name))


def read_text(file: BinaryIO) -> str:
    data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise UsageError(
            f"{file.name}: larger than the limit of {describe_size(MAX_DOCUMENT_BYTES)}"
        )
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{file.name}:{line}: not {error.encoding.upper()} text") from None
