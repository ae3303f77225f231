"""Two statecharts, run side by side through everything that the old one accepts.

The search visits pairs of configurations, and takes the shared context to be equal in each. That is
true up to the first difference, so if no difference can be reached there is none. A difference that
rests on data is a *suspect*. The prover clears it, or gives values that show it, or cannot tell.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from planpact.contracts.checking.chart_moves import Configuration
from planpact.contracts.checking.chart_search import as_fields
from planpact.contracts.checking.findings import spell
from planpact.contracts.checking.proving import Prover
from planpact.contracts.checking.scripts import Arc, Script, Unknown, Witness
from planpact.contracts.diffing.changes import Change
from planpact.contracts.diffing.lockstep import Lockstep, Macrostep, Pair, Trial
from planpact.contracts.diffing.terms import Context, Term
from planpact.contracts.model import Contract, Fact
from planpact.documents.problems import shorten
from planpact.kernel.statechart import START

MAX_STEPS = 200_000
"""Macrosteps and microsteps, of both machines."""
MAX_SHOWN = 10
"""Differences in behaviour."""
_MAX_UNSETTLED = 3
"""Each may have used up all of the solver's time."""


class _Link(NamedTuple):
    source: int
    script: Script
    target: int
    event: str | None
    """None for a save under the old contract that is restored under the new."""
    facts: Mapping[str, Fact]
    is_certain: bool = True


class _Suspect(NamedTuple):
    link: _Link
    message: str


class _Difference(NamedTuple):
    did: str
    does: str
    unequal: tuple[Term, ...] = ()
    """A comparison that is false wherever it is a real difference."""


_Suspects = dict[tuple[Any, ...], list[_Suspect]]
"""Those that have one cause are kept together, and only one of them is shown."""


class ChartComparison:
    def __init__(self, old: Contract, new: Contract, name: str) -> None:
        self._lockstep = lockstep = Lockstep(old, new, name)
        self._old, self._new = lockstep.old.moves, lockstep.new.moves
        self._prover = Prover(old, self._old.machine)
        self._subject = f"machine {name}"
        self._pairs: list[Pair] = [(self._old.unstarted, self._new.unstarted)]
        self._numbers = {self._pairs[0]: 0}
        self._links: list[_Link] = []
        self._reached_by: list[_Link | None] = [None]
        self._suspects: _Suspects = {}
        self._doubts: _Suspects = {}
        before, after = self._old.machine.events, self._new.machine.events
        # An event whose facts differ is breaking already, and cannot be sent to both.
        self._events = [
            name
            for name, event in before.items()
            if name in after and event.facts.keys() == after[name].facts.keys()
        ]

    def changes(self) -> list[Change]:
        """None is a proof that the new machine behaves as the old one did."""
        is_whole = self._search()
        found = [*self._judged()]
        if not found and self._doubts and (answer := self._ask(self._doubts)) is not None:
            found += self._unsettled(self._doubts, answer if isinstance(answer, Unknown) else None)
        if not is_whole:
            message = f"cannot tell how it behaves past the first {MAX_STEPS:,} steps"
            found.append(Change("unknown", self._subject, message))
        return found

    def _search(self) -> bool:
        """Whether it finished."""
        for number, pair in enumerate(self._pairs):
            if number and (restored := self._restored(pair)) != pair:
                self._follow(_Link(number, (), 0, None, {}), restored)
            for event in self._events_in(pair):
                for trial in self._lockstep.trials(pair, event):
                    if self._lockstep.work > MAX_STEPS:
                        return False
                    self._compare(number, trial)
        return True

    def _events_in(self, pair: Pair) -> Iterable[str]:
        if not pair[0].states.active:
            return [START]
        if self._old.machine.ignores_unhandled:
            return self._events
        states, active = self._old.machine.states, self._old.chart.names(pair[0].states.active)
        timed = (timer.event for name in active for timer in states[name].timers)
        heard = {*self._old.events(pair[0]), *timed}
        return [each for each in self._events if each in heard]

    def _restored(self, pair: Pair) -> Pair:
        """A history state keeps what the old one of its name remembered, if it can."""
        old, new = self._old.chart, self._new.chart
        saved = dict(zip(old.names(old.histories), pair[0].states.history, strict=True))
        history = []
        for name in new.names(new.histories):
            names = old.names(saved.get(name, 0))
            states = new.states(names) if all(each in new.number for each in names) else 0
            history.append(states if states and new.can_remember(name, states) else 0)
        states_now = pair[1].states._replace(history=tuple(history))
        return pair[0], Configuration(states_now, pair[1].counters)

    def _follow(self, link: _Link, pair: Pair) -> None:
        link = link._replace(target=self._numbers.setdefault(pair, len(self._pairs)))
        self._links.append(link)
        if link.target == len(self._pairs):
            self._pairs.append(pair)
            self._reached_by.append(link)

    def _compare(self, number: int, trial: Trial) -> None:
        old, new = trial.old, trial.new

        def link(*unequal: Term, tests: int | None = None) -> _Link:
            script, is_certain = (
                trial.script(*unequal, tests=tests),
                trial.is_certain and not unequal,
            )
            return _Link(number, script, 0, trial.name, trial.given_facts(), is_certain)

        def suspect(among: _Suspects, cause: tuple[Any, ...], last: _Link, what: str) -> None:
            leaves = " + ".join(self._old.leaves(old.before))
            message = f"in {leaves}, {trial.name} {what}" if leaves else f"the start {what}"
            among.setdefault(cause, []).append(_Suspect(last, message))

        if trial.doubt:
            reason, tests = trial.doubt
            what = f"may go differently: {shorten(reason, 300)}"
            suspect(self._doubts, (trial.name, reason), link(tests=tests), what)
        if new is None:
            return
        goes_on = old.verdict == "taken"
        for did, does, unequal in self._differences(old, new):
            cause = (trial.name, *old.taken[:1], new.verdict, *new.taken[:1], new.because)
            what = f"{did} before, and {does} now"
            suspect(self._suspects, cause, link(*unequal), what)
            goes_on = goes_on and bool(unequal)
        if goes_on and new.verdict == "taken":
            for name, default, value, unequal in self._unsaved(new):
                leaves = " + ".join(self._old.leaves(old.after))
                message = f"an old save in {leaves} would have {name} at {default}, not {value}"
                found = _Suspect(link(*unequal), message)
                self._suspects.setdefault((None, name), []).append(found)
            self._follow(link(), (old.after, new.after))

    def _differences(self, old: Macrostep, new: Macrostep) -> Iterator[_Difference]:
        if old.verdict != "taken" or new.verdict != "taken":
            if old.verdict != new.verdict and {old.verdict, new.verdict} & {"taken", "ignored"}:
                yield _Difference(self._summary(old), self._summary(new))
            return
        for view in self._summary, _holder, _events_given, _timers, _restarts:
            if (did := view(old)) != (does := view(new)):
                yield _Difference(did, does)
                return
        yield from self._in_context("leaves", old.context, new.context)
        for (effect, _, was), (_, _, now) in zip(old.calls, new.calls, strict=True):
            yield from self._in_context(f"calls {effect} with", was, now)

    def _in_context(self, verb: str, old: Context, new: Context) -> Iterator[_Difference]:
        for name, was in old.items():
            if (unequal := self._unequal(was, now := new.get(name, was))) is not None:
                yield _Difference(f"{verb} {name} at {_text(was)}", f"at {_text(now)}", unequal)

    def _unequal(self, one: Term, other: Term) -> tuple[Term, ...] | None:
        """None if they are equal; else the comparison to ask about, unless they never are."""
        terms = self._lockstep.terms
        if one is other:
            return None
        if terms.is_constant(equality := terms.equality(one, other)):
            return None if terms.value(equality) else ()
        return (equality,)

    def _unsaved(self, new: Macrostep) -> Iterator[tuple[str, object, object, tuple[Term, ...]]]:
        """An old save has no value for an added counter or name, and is restored with its first."""
        old, machine = self._old.machine, self._new.machine
        if machine.states[self._new.leaves(new.after)[0]].outcome:
            return
        for name, value in self._new.counters(new.after).items():
            if name not in old.counters and value != (initial := machine.counters[name].initial):
                yield name, initial, value, ()
        for name, default in self._lockstep.context(new.version, START).items():
            term = new.context[name]
            if name not in old.context and (unequal := self._unequal(default, term)) is not None:
                yield f"context.{name}", _text(default), _text(term), unequal

    def _summary(self, step: Macrostep) -> str:
        if step.verdict != "taken":
            reason = f" ({step.because})" if step.because else ""
            return "is ignored" if step.verdict == "ignored" else f"is refused{reason}"
        moves = step.version.moves
        values, kept = moves.counters(step.after), self._new.machine.counters
        counters = {name: values[name] for name in self._old.machine.counters if name in kept}
        doing = f" doing {', '.join(each[0] for each in step.calls)}" if step.calls else ""
        # In the old machine's order for both, so that a change of order alone is no difference.
        places = self._old.chart.number
        leaves = sorted(moves.leaves(step.after), key=lambda it: places.get(it, len(places)))
        return f"leads to {spell(' + '.join(leaves), counters)}{doing}"

    def _judged(self) -> Iterator[Change]:
        left, shown = dict(self._suspects), 0
        for cause, (first, *_) in self._suspects.items():
            path = [*self._path_to(first.link.source), first.link]
            if shown < MAX_SHOWN and all(each.is_certain for each in path):
                del left[cause]
                shown += 1
                yield Change("breaking", self._subject, first.message, _spelt(path))
        asked, unsettled = left, 0
        while left and shown < MAX_SHOWN and unsettled < _MAX_UNSETTLED:
            answer = self._ask(asked)
            if isinstance(answer, Unknown) and len(asked) > 1:
                asked = dict([next(iter(left.items()))])  # One alone may be easier.
                continue
            if isinstance(answer, Unknown):
                unsettled += 1
                yield from self._unsettled(asked, answer)
            elif answer:
                shown += 1
                yield answer[1]
            settled = [answer[0]] if answer and not isinstance(answer, Unknown) else [*asked]
            is_joint = asked is left
            left = {cause: it for cause, it in left.items() if cause not in settled}
            asked = left if is_joint else dict([*left.items()][:1])
        if left:
            message = "it may differ in more ways than are shown"
            yield Change("unknown", self._subject, message)

    def _unsettled(self, suspects: _Suspects, answer: Unknown | None) -> Iterator[Change]:
        for first, *_ in [*suspects.values()][:MAX_SHOWN]:
            message = first.message
            if suspects is not self._doubts and answer:
                advice = f". {answer.advice}" if answer.advice else ""
                message = f"perhaps {message}; cannot tell, because {answer.reason}{advice}"
            path = [*self._path_to(first.link.source), first.link]
            yield Change("unknown", self._subject, message, _spelt(path))

    def _ask(self, suspects: _Suspects) -> tuple[tuple[Any, ...], Change] | Unknown | None:
        """One of them that real data reaches, with its cause. None proves that there is none."""
        goal = len(self._pairs)
        ends = [(cause, each) for cause, group in suspects.items() for each in group]
        links = [*self._links, *(each.link._replace(target=goal) for _, each in ends)]
        answer = self._prover.find_run([Arc(*each[:3]) for each in links], {goal})
        if not isinstance(answer, Witness):
            return answer
        cause, suspect = ends[answer.arcs[-1] - len(self._links)]
        events = _spelt([links[each] for each in answer.arcs], answer)
        return cause, Change("breaking", self._subject, suspect.message, events)

    def _path_to(self, number: int) -> list[_Link]:
        path = []
        while link := self._reached_by[number]:
            path.append(link)
            number = link.source
        return path[::-1]


def _spelt(path: Sequence[_Link], witness: Witness | None = None) -> tuple[str, ...]:
    events = []
    for link, payload in zip(
        path, witness.payloads if witness else [None] * len(path), strict=True
    ):
        if link.event is None:
            events.append("(save and restore)")
        elif link.event != START:
            events.append(spell(link.event, {**as_fields(payload), **link.facts}))
        elif witness and witness.context:
            events.append(spell("start", witness.context))
    return tuple(events)


def _text(term: Term) -> str:
    return shorten(ast.unparse(term), 200)


def _holder(step: Macrostep) -> str:
    return f"leaves `state` at {step.version.moves.chart.innermost(step.after.states.active)}"


def _events_given(step: Macrostep) -> str:
    return "calls " + ", ".join(f"{effect} with {event}" for effect, event, _ in step.calls)


def _timers(step: Macrostep) -> str:
    """In the order in which those that are due together would fire."""
    states, names = step.version.machine.states, step.version.moves.chart.names
    listed = [
        f"{timer.event} after {timer.ms:,} ms in {name}"
        for name in names(step.entered & step.after.states.active)
        for timer in states[name].timers
    ]
    return f"sets {'the timer ' + ' and '.join(listed) if listed else 'no timer'}"


def _restarts(step: Macrostep) -> str:
    states, names = step.version.machine.states, step.version.moves.chart.names
    listed = [name for name in names(step.entered & step.after.states.active) if states[name].run]
    return f"starts {'the plan of ' + ' and '.join(sorted(listed)) if listed else 'no plan'}"
