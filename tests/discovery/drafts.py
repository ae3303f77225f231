"""Drafts, made and loaded."""

import sys
from pathlib import Path
from types import ModuleType

from planpact import PlanExecutor
from planpact.discovery.asking import Answer, ask
from planpact.discovery.drafting import draft
from planpact.discovery.reading import read_answer
from tests.building import flow, node

PROGRAMS = Path(__file__).parent / "programs"

GNU_HELP = """\
Usage: pack [OPTION]... ARCHIVE [FILE]...
  or:  pack --list ARCHIVE
Put each FILE in ARCHIVE.

 Choosing:
  -a, --all                  take hidden ones too
  -c, --check, --check=loud  look first
  -C, --check=mute           look first, in silence
      --color[=WHEN],
      --colour[=WHEN]        paint; WHEN is 'always', 'never', or 'auto'
  -e rule, --rule=rule
                 add a rule; can be given several times
      --file=FILE            take names from FILE, as
                               --all would
  -j N                       work on N at once
  -J                         work on one at a time
  -k[LEVEL]                  keep some
  -l                         be long
      --list                 tell what is there
      --lines=[-]NUM         stop there
      --links                follow links
      --no-links             leave links be
      --[no-]sparse          mind the holes
      --a-very-long-option-name fills its whole column
      --log-to=FILE          write a record to FILE
      --squeeze=PROG         shrink each with PROG
      --label TEXT           name it
  -p NUM  --strip=NUM  drop leading folders
  -9                         try hardest
  -NUM                       like --lines=NUM
      --help     show this
"""


def read(text, command=("tool",)):
    return read_answer(list(command), Answer(text, "", 0))


def source_for(*command):
    return draft(read_answer(list(command), ask(command)), "tool")


def load(source):
    module = sys.modules["drafted"] = ModuleType("drafted")
    exec(source, vars(module))
    return module


def drafted(text):
    return load(draft(read(text), "tool"))


def argv(module, **payload):
    return module.arguments(module.Payload(**payload))


def types(module):
    return module.Payload.__annotations__


def perform(module, payload, **context):
    """The output, or else the error of the step or of the plan."""
    document = flow(node("it", "tool", payload))
    if "inputs" in context:
        document["inputs"] = {
            "type": "object",
            "properties": dict.fromkeys(context["inputs"], True),
        }
    result = PlanExecutor(actions=module.actions).run(document, **context)
    if result.status == "success":
        return result.result_payload["it"]
    return ("it" in result.steps and result.steps["it"].error) or result.error
