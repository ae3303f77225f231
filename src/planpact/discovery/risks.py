"""Which parameters deserve a reviewer's first look. Words are all there is to go by."""

import re

from planpact.discovery.model import Parameter

_RUNNER = re.compile(
    r"\b(commands?|cmd|programs?|prog|exec\w*|eval|shell|rsh|script|pager|editor|plugins?|hooks?)\b"
)
_RUNS = re.compile(r"\b(run|runs|execute[sd]?|invoke[sd]?|shell|(filter|pipe) \w* ?through)\b")
_WRITER = re.compile(
    r"\b(out|output|outfile|outdir|dest|destination|target|log|logfile|write|overwrite|save"
    r"|delete|remove|unlink|force|fix|in place|inplace|backup|temporary|tmpdir)\b"
)
_WRITES = re.compile(
    r"\b(write|written|overwrite|save|store|create|extract|append|delete|remove|edit|send|output)"
    r"s?\b.{0,60}\b(files?|director(y|ies)|folder|archive|path|dir)\b"
)


def may_run_commands(parameter: Parameter) -> bool:
    described = parameter.values and _RUNS.search(parameter.description.lower())
    return bool(_RUNNER.search(_words(parameter.shown)) or described)


def may_write_files(parameter: Parameter) -> bool:
    return bool(
        _WRITER.search(_words(parameter.shown)) or _WRITES.search(parameter.description.lower())
    )


def _words(text: str) -> str:
    return re.sub("[^a-z]+", " ", text.lower())
