"""The three change gates. Each gives what it found, or fails with all that is missing."""

import html
import json
import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt

from planpact import StepContext, StepError
from planpact.documents.values import MAX_DOCUMENT_BYTES
from planpact.steps._shared import disk
from planpact.steps._shared.workspace import Workspace
from planpact.steps.repo._documents import Gate, Judged
from planpact.steps.repo._policy import Policy

_PHASES = "RED:", "GREEN:", "REFACTOR:"
_MARKUP = re.compile(r"(?s)<!--.*?(?:-->|\Z)|<(?!http)[^<>]*>")
_PLACEHOLDER = re.compile(
    r"(?s)[\W_]*(?i:todo|tbd|fixme)[\W_]*|[\W_]*(TODO|TBD|FIXME)(?![A-Z]).*|\[ \].*|[\W_]*"
)


def controls(workspace: Workspace, gate: Gate, step: StepContext) -> Judged:
    policy = Policy(workspace, gate, step)
    wanted, raised = policy.required("controls"), policy.raised_by
    why = f", to which {raised} raises tier {gate.tier}," if raised else ""
    missing = [each for each in wanted if each not in gate.controls]
    problems = [f"tier {policy.tier}{why} needs the control {each!r}" for each in missing]
    return _judged(policy, "CONTROLS_MISSING", problems, wanted)


def evidence(workspace: Workspace, gate: Gate, step: StepContext) -> Judged:
    policy, sections = Policy(workspace, gate, step), dict[str, bool]()
    if (wanted := policy.required("sections")) and gate.evidence:
        with disk.explained(gate.evidence):
            path = workspace.resolve(gate.evidence)
            data = disk.read(path, gate.evidence, MAX_DOCUMENT_BYTES, step)
        sections = _sections(data.decode(json.detect_encoding(data), errors="replace"))
    problems = [
        f"{gate.evidence}: the section {each!r} is "
        + ("empty" if _title(each) in sections else "missing")
        for each in wanted
        if not sections.get(_title(each))
    ]
    if wanted and not gate.evidence:
        problems = [f"tier {policy.tier} needs an evidence document, with {', '.join(wanted)}"]
    return _judged(policy, "EVIDENCE_INCOMPLETE", problems, wanted)


def _title(text: str) -> str:
    return " ".join(re.sub(r"^[\d.)\s]+(?=\s)", "", text).casefold().strip(" :*_`").split())


def _sections(markdown: str) -> dict[str, bool]:
    """Whether each has content, its own or a subsection's. A placeholder is none."""
    found: dict[str, bool] = {}
    open_: dict[str, str] = {}
    tokens = MarkdownIt().enable("table").disable("inline").parse(markdown)
    for previous, token in pairwise([None, *tokens]):
        if token is None:
            continue
        if previous and previous.type == "heading_open":
            open_ = {tag: title for tag, title in open_.items() if tag < previous.tag}
            open_[previous.tag] = title = _title(token.content)
            found.setdefault(title, False)
        elif not (previous and previous.type == "th_open") and _is_content(token.content):
            found |= dict.fromkeys(open_.values(), True)
    return found


def _is_content(text: str) -> bool:
    return not _PLACEHOLDER.fullmatch(html.unescape(_MARKUP.sub("", text)))


def cycles(workspace: Workspace, gate: Gate, step: StepContext) -> Judged:
    policy = Policy(workspace, gate, step)
    exempt = tuple(policy.commits.get("exempt", ()))
    commits = [
        (f"{id_[:10]} {subject}", next(filter(subject.startswith, _PHASES), None))
        for id_, subject in policy.span.commits()
        if not subject.startswith(exempt)
    ]
    problems = list(_out_of_turn(commits, policy.commits.get("allow_repeats", False)))
    if not commits and not policy.commits.get("allow_empty"):
        problems = [f"{gate.range} has no commit to judge, and the policy lacks allow_empty"]
    return _judged(policy, "CYCLES_INCOMPLETE", problems, [each for each, _ in commits])


def _out_of_turn(commits: list[tuple[str, str | None]], may_repeat: bool) -> Iterator[str]:
    last = None
    for commit, phase in commits:
        due = _after(last)
        if phase != due and not (may_repeat and phase and phase == last):
            yield f"commit {commit!r} stands where {due} is due"
        last = phase or last
    if _after(last) != _PHASES[0]:
        yield f"the last cycle lacks {_after(last)}"


def _after(phase: str | None) -> str:
    return _PHASES[(_PHASES.index(phase) + 1) % len(_PHASES) if phase else 0]


def _judged(policy: Policy, code: str, problems: list[str], found: list[str]) -> Judged:
    if problems and policy.doubt and code != "CYCLES_INCOMPLETE":
        problems = [*problems, policy.doubt]
    judged: Judged = {
        "policy_digest": policy.digest,
        "base": policy.span.base,
        "head": policy.span.head,
        "tier": policy.tier,
        "found": [] if problems else found,
    }
    if problems:
        raise StepError(code, "; ".join(problems), context={**judged, "problems": problems[:100]})
    return judged
