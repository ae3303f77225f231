"""Reading the files that commands are given."""

import sys

from planpact.documents.reading import Document, read_file, read_stream
from planpact.plans.loading import as_plan


def read_document(name: str) -> Document:
    return read_stream(sys.stdin.buffer, "<stdin>") if name == "-" else read_file(name)


def read_plan(name: str) -> Document:
    return as_plan(read_document(name))
