"""From what a program printed to what it takes."""

import re
import shlex

from planpact.discovery.asking import Answer
from planpact.discovery.layout import Entry, Layout, is_generated, lay_out
from planpact.discovery.model import Program
from planpact.discovery.options import read_options
from planpact.discovery.usage import read_usage
from planpact.documents.problems import shorten
from planpact.exceptions import UsageError
from planpact.process_group import describe_exit

_COMPLAINT = re.compile(r"^(.{0,80}: )?error: ", re.I | re.M)


def read_answer(command: list[str], answer: Answer) -> Program:
    layouts = [lay_out(each) for each in (answer.stdout, answer.stderr)]
    layout = max(layouts, key=lambda each: (len(_option_entries(each)), len(each.usages)))
    listed = len(_option_entries(layout))
    complains = answer.exit_code != 0 and _COMPLAINT.search(f"{answer.stdout}\n{answer.stderr}")
    if listed > 1 or (layout.usages and (listed or not complains)):
        return _program(command, layout)
    last = (answer.stderr.strip() or answer.stdout.strip()).rpartition("\n")[2]
    said = f'its last line was "{shorten(last, 200)}"' if last else "printed nothing"
    raise UsageError(
        f"`{shlex.join(command)} --help` gave no help in the style of argparse, click or GNU:"
        f" it {describe_exit(answer.exit_code)}, and {said}"
    )


def _program(command: list[str], layout: Layout) -> Program:
    usage, *other_usages = layout.usages or [""]
    entries = _option_entries(layout)
    starts = (re.findall(r"(?:^|[,;/] )([+/])[A-Za-z]", it.columns()[0]) for it in entries)
    prefixes = "-" + "".join(sorted({each for found in starts for each in found}))
    program = Program(command, layout.style, usage, prefixes)
    read_options(entries, program)
    others = [each for each in layout.entries if not each.is_option]
    goes_on = any(each.endswith(" ...") for each in layout.usages)
    program.subcommands = [it for each in others for it in _subcommand(each, layout, goes_on)]
    read_usage(program, dict(each.columns() for each in reversed(others)))
    program.left_out += [f"{each}: another form of the command" for each in other_usages]
    if not usage:
        program.left_out.append("any positionals: the help has no usage line")
    return program


def _option_entries(layout: Layout) -> list[Entry]:
    """Without the examples in a description, where the style tells them apart."""
    entries = [each for each in layout.entries if each.is_option]
    usage = layout.usages[0] if layout.usages else ""
    if layout.style == "click":
        return [each for each in entries if each.heading and each.indent == 2]
    if layout.style == "argparse" and is_generated(usage):
        named = set(re.split(r"[\s\[\]()|]", usage))
        groups = {each.heading for each in entries if re.split("[, ]", each.first)[0] in named}
        return [each for each in entries if each.heading in groups]
    return entries


def _subcommand(entry: Entry, layout: Layout, usage_goes_on: bool) -> list[str]:
    if layout.style == "argparse":
        listed = entry.indent == 4 and usage_goes_on
    else:
        listed = entry.heading.lower().endswith("commands:")
    name = re.fullmatch(r"([\w:.-]+)( \(.*\)|,.*)?", entry.columns()[0])
    return [name[1]] if listed and name else []
