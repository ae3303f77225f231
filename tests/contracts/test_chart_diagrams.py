"""Diagrams of statecharts."""

# ruff: noqa: E501

import random
import re

import pytest

from planpact.contracts import diagram
from tests.contracts.charts import draw_chart
from tests.contracts.making import contract_of, one_step
from tests.contracts.test_statecharts import load

PLAYER = """
initial: off
unhandled: ignore
context:
  volume: {type: integer, minimum: 0, default: 5, description: How loud.}
  owner: {type: string}
states:
  off:
  live:
    parallel: true
    entry: [power]
    exit: {assign: {volume: 0}}
    states:
      sound:
        states:
          last: {history: deep, default: paused}
          playing:
            after: {ms: 90000, send: stop}
          paused:
          over: {final: true}
      screen:
        states:
          bright:
            run: {plan: dim.yaml, inputs: {level: context.volume}, success: dim, partial: dim, failure: stop}
          dark: {final: true}
  gone: {outcome: success}
events:
  press:
  wake:
  stop:
  dim:
  quit:
  louder: {derived: {loud: context.volume > 9}}
effects: {power: }
transitions:
  - {id: press, from: off, on: press, to: last}
  - {id: wake, from: off, on: wake, to: [playing, bright]}
  - {id: stop, from: playing, on: stop, raise: dim, to: over}
  - {id: dim, from: bright, on: dim, to: dark}
  - {id: louder, from: playing, on: louder, when: not loud, assign: {volume: context.volume + 1}}
  - {id: again, from: sound, on: press, internal: true, to: playing}
  - {id: mute, from: playing, always: true, when: context.volume == 0, to: paused}
  - {id: done, from: live, on_done: true, to: off}
  - {id: quit, from: "*", on: quit, to: gone}
refused:
  - {in: playing, on: louder, when: loud, because: Mind the neighbours.}
ignored:
  - {in: "*", on: wake}
properties:
  - {id: ends, leads_to: {after: power, one_of: [off, gone]}}
"""
ARROWS = {
    ("off", "H* last", "press"),
    ("off", "fork", "wake"),
    ("fork", "playing", ""),
    ("fork", "bright", ""),
    ("H* last", "paused", "default"),
    ("playing", "over", "stop / raise dim"),
    ("bright", "dark", "dim"),
    ("sound", "playing", "press (internal)"),
    ("playing", "paused", "(always) [context.volume == 0]"),
    ("live (parallel)", "off", "(done)"),
    ("* (any state)", "gone", "quit"),
}
LINES = [
    "entry / power",
    "exit / context.volume = 0",
    "after 90 s / send stop",
    "run dim.yaml with level = context.volume",
    "on failure / send stop",
    "louder [not loud] / context.volume = context.volume + 1",
    "refuses louder [loud]: Mind the neighbours.",
    "ignores wake",
    "context.volume starts at 5",
    "context.owner is given at the start",
    "loud of louder is context.volume > 9",
    "power leads to entering off or entering gone",
    "an event with no rule is ignored",
]


@pytest.fixture
def player(tmp_path):
    return load(tmp_path, PLAYER)


def plain(mermaid):
    return re.sub(r"#(\d+);", lambda it: chr(int(it[1])), mermaid.replace("<br>", " "))


def test_mermaid_has_each_arrow_and_line_once(player):
    text = plain(diagram(player))
    names = {key: name for name, key in re.findall(r'state "(.*)" as (\w+)', text)}
    names |= dict.fromkeys(re.findall(r"state (\w+) <<fork>>", text), "fork")
    arrows = [(names[a], names[b], it) for a, b, it in re.findall(r"(\w+) --> (\w+):? ?(.*)", text)]
    assert sorted(arrows) == sorted(ARROWS)
    assert [text.count(each) for each in LINES] == [1] * len(LINES)
    assert {names[it] for it in re.findall(r"\[\*\] --> (\w+)", text)} == {
        "off",
        "playing",
        "bright",
    }
    assert {names[it] for it in re.findall(r"(\w+) --> \[\*\]", text)} == {"over", "dark", "gone"}


def test_dot_has_each_arrow_and_line_once(player):
    text = re.sub(r"\\[nl] *", " ", diagram(player, "dot"))
    labels = re.findall(r'-> \w+ \[label="(.*?)"', text)
    assert sorted(labels) == sorted(label for _, _, label in ARROWS if label)
    assert [text.count(each) for each in LINES] == [1] * len(LINES)
    assert re.findall(r'label="(\w+)"; style="rounded,dashed"', text) == ["sound", "screen"]


def test_the_page_has_a_row_for_each_part(player):
    page = diagram(player, "markdown")
    for row in (
        "| `off` |  | initial |  |  |  |",
        "| `last` | `sound` | deep history, at first `paused` |",
        "| `live` |  | parallel | `entry / power`, `exit / context.volume = 0` |",
        '| `volume` | `{"type":"integer","minimum":0}` | `5` | How loud. |',
        '| `owner` | `{"type":"string"}` | what is given |',
        "| `wake` |  | `*` |",
        "| `wake` | `off` | `wake` |  |  | `playing`, `bright` |",
        "| `again` | `sound` | `press` |  |  | `playing` (internal) |",
        "| `louder` | `playing` | `louder` | `not loud` | `context.volume = context.volume + 1` |  |",
        "| `quit` | `*` | `quit` |",
        "| `playing` | `louder` | `loud` | Mind the neighbours. |",
        "| `ends` | `power` leads to `entering off` or `entering gone`. |",
    ):
        assert row in page


def test_the_page_of_a_flat_machine_says_what_leads_to_what(tmp_path):
    machine = one_step(properties=[{"id": "p", "leads_to": {"after": "open", "one_of": "go"}}])
    assert "`entering open` leads to `go`." in diagram(contract_of(tmp_path, machine), "markdown")


@pytest.mark.parametrize("seed", range(10))
def test_mermaid_is_given_no_arrow_that_it_cannot_lay_out(tmp_path, seed):
    """One that names a state of another block, joins a block to itself or its own, or is a second loop."""
    machines = draw_chart(random.Random(seed)), one_step()
    blocks, holders, loops = [], {}, []
    for line in diagram(contract_of(tmp_path, *machines)).splitlines():
        if found := re.match(r' *state (?:".*" as )?(\w+)', line):
            holders[found[1]] = [*blocks]
            blocks += [found[1]] * line.endswith("{")
        elif line.strip() == "}":
            blocks.pop()
        elif found := re.match(r" *(\S+) --> ([^:]+)", line):
            ends = [each for each in found.groups() if each != "[*]"]
            assert not blocks or all(holders[each] == blocks for each in ends)
            around = {holder for each in ends for holder in holders[each]}
            assert around.isdisjoint(ends)
            assert found[1] != found[2] or all(found[1] not in it for it in holders.values())
            loops += ends[:1] * (found[1] == found[2])
    assert len(loops) == len(set(loops))


def test_a_diagram_is_as_large_as_its_chart(tmp_path):
    regions = {f"r{n}": {"states": {f"a{n}": {}, f"b{n}": {}}} for n in range(40)}
    machine = one_step(
        states={"open": {"parallel": True, "states": regions}, "done": {"outcome": "success"}}
    )
    machine["transitions"][0]["from"] = "*"
    contract = contract_of(tmp_path, machine)
    assert diagram(contract).count("-->") == 40 + 3
    assert diagram(contract, "dot").count("->") == 40 + 2


def test_text_stays_text_in_every_part_of_a_chart(tmp_path):
    text = '"]; x -> y; <script> | ``` %% \x1b } \\'
    machine = one_step(
        {"derived": {"same": f"context.note == {text!r}"}},
        context={"note": {"type": "string", "default": text, "description": text}},
        refused=[{"in": "open", "on": "go", "when": "same", "because": f"{text}\n{text}"}],
    )
    machine["transitions"][0] |= {"when": "not same", "assign": {"note": repr(text)}}
    contract = contract_of(tmp_path, machine)
    labels = re.findall(r"^ +s\w+(?: --> \w+)?: (.*)", diagram(contract), re.M)
    assert len(labels) == 3
    assert not set(re.sub(r"#\d+;|<br>", "", "".join(labels))) & set('";<>|`%\x1b\\}')
    dot = re.sub(r'"(\\.|[^"\\])*"', "", diagram(contract, "dot"))
    assert (dot.count("->"), dot.count("}")) == (2, 2)
    page = diagram(contract, "markdown")
    assert (page.count("```"), "\x1b" in page) == (2, False)
    assert "<script>" not in re.sub("`.*?`", "", page)
