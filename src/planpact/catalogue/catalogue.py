"""The catalogue that an orchestrator embeds."""

import json
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from attrs import evolve

from planpact.catalogue import likeness, pruning
from planpact.catalogue.entries import Duplicates, PrunedRun, SavedPlan
from planpact.catalogue.exporting import Format, exported
from planpact.catalogue.generated import entry
from planpact.catalogue.retention import Retention
from planpact.catalogue.shelf import Shelf
from planpact.documents.values import MAX_DOCUMENT_BYTES, compact, describe_size, valid_text
from planpact.driver.clock import Clock
from planpact.driver.desk import Desk
from planpact.exceptions import DuplicateExecution, UsageError
from planpact.executor import AnyPlan, PlanExecutor, host_of
from planpact.plans.context import ExecutionContext
from planpact.plans.loading import checked_plan
from planpact.plans.result import PlanResult
from planpact.recovery.history import History
from planpact.stores.shared import SharedStore

T = TypeVar("T")

STATES = [each.value for each in entry.State if each not in entry.MACHINE.outcomes]
_LINES_AT_ONCE = 100
"""Runs that are under way wait for a transaction of the pruning."""


class Catalogue:
    """The plans that are kept in an executor's store, by name. Many processes can share it.

    A name that is not there, or whose state does not allow what is asked, raises UsageError.
    """

    def __init__(self, executor: PlanExecutor) -> None:
        store = host_of(executor).store if isinstance(executor, PlanExecutor) else None
        if not isinstance(store, SharedStore):
            raise UsageError("a catalogue needs a PlanExecutor that has a store")
        self._executor, self._store = executor, store

    async def _ask(self, work: Callable[[Shelf], T], *, writes: bool = False) -> T:
        now_ms = _now_ms()
        return await self._store.ask(lambda it: work(Shelf(it.sql, now_ms)), writes=writes)

    async def save(
        self,
        plan: AnyPlan | str | os.PathLike[str],
        *,
        name: str | None = None,
        note: str | None = None,
    ) -> SavedPlan:
        """Adds a revision, unless the plan is that of the latest. Raises as `load_plan` does."""
        return await self._save(checked_plan(plan).document, name, note, None)

    async def capture(
        self, execution_id: str, *, name: str | None = None, note: str | None = None
    ) -> SavedPlan:
        """Saves the plan that a run had, without its inputs. The run counts as the revision's."""
        run = (await Desk(self._store).find(execution_id)).summary.execution_id
        history = History(run, await self._store.read(run))
        return await self._save(checked_plan(history.plan or {}).document, name, note, run)

    async def _save(self, plan: Any, name: Any, note: Any, run: str | None) -> SavedPlan:
        key, text = _as_name(plan["name"] if name is None else name), compact(plan)
        if note is not None and (not isinstance(note, str) or len(note) > 10_000):
            raise UsageError("a note is text of up to 10,000 characters")
        if len(text) > MAX_DOCUMENT_BYTES:
            raise UsageError(f"the plan is over the limit of {describe_size(MAX_DOCUMENT_BYTES)}")
        note = note and valid_text(note).replace("\0", "\ufffd")
        return await self._ask(lambda shelf: shelf.save(key, text, note, run), writes=True)

    async def get(self, name: str, revision: int | None = None) -> SavedPlan:
        """By default, the latest revision."""
        return await self._ask(
            partial(Shelf.get, name=_as_name(name), revision=_as_number(revision))
        )

    async def revisions(self, name: str) -> list[SavedPlan]:
        """The oldest first."""
        return await self._ask(partial(Shelf.revisions, name=_as_name(name)))

    async def plans(
        self, search: str = "", *, states: Iterable[str] | None = None
    ) -> list[SavedPlan]:
        """The latest revision of each, by name; by default of all that are not archived.

        Each word of `search` must be in its name, its note or its text, in any case. Those that
        have more of the words in their names come first.
        """
        wanted = set(STATES) - {entry.State.ARCHIVED.value} if states is None else {*states}
        if isinstance(states, str) or wanted - {*STATES}:
            raise UsageError(f"states is a list of {', '.join(STATES)}, not {states!r}")
        words = _folded(search).split()
        found = [it for it in await self._ask(Shelf.latest) if it.state in wanted]
        found = [it for it in found if not words or all(map(_text_of(it).__contains__, words))]
        return sorted(found, key=lambda it: -sum(word in _folded(it.name) for word in words))

    async def export(self, name: str, revision: int | None = None, *, form: Format = "yaml") -> str:
        """As `yaml`, `json` or a `python` module that can be run."""
        return exported(await self.get(name, revision), form)

    async def context(
        self, name: str, revision: int | None = None, **given: Any
    ) -> ExecutionContext:
        """A context for one run, for `execute_plan` or `start`. It makes a draft active.

        The keywords are those of `ExecutionContext.new`, and `execution_id`.
        """
        own = {"execution_id": given.pop("execution_id")} if "execution_id" in given else {}
        run = evolve(ExecutionContext.new({}, **given), **own).execution_id
        if own and await self._store.find(str(run)):  # Its outcome is not this revision's.
            raise DuplicateExecution(run)
        key, number = _as_name(name), _as_number(revision)
        saved = await self._ask(lambda it: it.begin_run(key, number, ascii(run)[1:-1]), writes=True)
        return evolve(ExecutionContext.new(saved.plan, **given), execution_id=run)

    async def run(self, name: str, revision: int | None = None, **given: Any) -> PlanResult:
        """`execute`, with such a context."""
        return await self._executor.execute_plan(await self.context(name, revision, **given))

    async def activate(self, name: str) -> SavedPlan:
        return await self._move(name, entry.Activate())

    async def complete(self, name: str) -> SavedPlan:
        return await self._move(name, entry.Complete())

    async def archive(self, name: str) -> SavedPlan:
        return await self._move(name, entry.Archive())

    async def restore(self, name: str) -> SavedPlan:
        return await self._move(name, entry.Restore())

    async def _move(self, name: str, event: entry.Event) -> SavedPlan:
        return await self._ask(partial(Shelf.move, name=_as_name(name), event=event), writes=True)

    async def duplicates(self, *, states: Iterable[str] | None = None) -> list[Duplicates]:
        """Among the latest revisions: first the plans that are identical, then those alike."""
        return likeness.duplicates(await self.plans(states=states))

    async def prune_plans(
        self, *, older_than: timedelta | None = None, keep: int | None = None, apply: bool = False
    ) -> list[SavedPlan]:
        """The plans that would go, each with all of its revisions. Only with `apply` do they.

        One that is active, or has an unfinished run, stays; so do the newest `keep` of the others.
        """
        retention = Retention.of(older_than, keep, _now_ms())
        return await self._ask(lambda shelf: shelf.prune(retention, apply=apply), writes=apply)

    async def prune_runs(
        self, *, older_than: timedelta | None = None, keep: int | None = None, apply: bool = False
    ) -> list[PrunedRun]:
        """The finished runs whose journals would go, the oldest first. Only with `apply` do they.

        A run goes with its children, and only together with its predecessors and successors.
        """
        retention = Retention.of(older_than, keep, _now_ms())
        lines = await self._store.ask(partial(pruning.prunable, retention=retention))
        if not apply:
            return [run for each in lines for run in each.runs]
        pruned = []
        for start in range(0, len(lines), _LINES_AT_ONCE):
            some = lines[start : start + _LINES_AT_ONCE]
            work = partial(pruning.prune, lines=some, now_ms=_now_ms())
            pruned += await self._store.ask(work, writes=True)
        return pruned


def _now_ms() -> int:
    return int(Clock().now())


def _as_name(name: object) -> str:
    if not isinstance(name, str) or not 1 <= len(name.strip()) <= 255 or not name.isprintable():
        raise UsageError(f"a name in the catalogue is 1 to 255 printable characters, not {name!r}")
    return unicodedata.normalize("NFC", name.strip())


def _as_number(revision: object) -> int | None:
    if revision is None or (type(revision) is int and 0 < revision < 2**31):
        return revision
    raise UsageError(f"a revision is an integer from 1, not {revision!r}")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _text_of(saved: SavedPlan) -> str:
    """Not the names of the format's own fields, which every plan has."""
    plan = saved.plan
    parts = [*(it for key, it in plan.items() if key != "steps"), saved.name, saved.note or ""]
    parts += [it for step in plan["steps"] for it in step.values()]
    return _folded("\n".join(_words_in(parts)))


def _words_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _words_in(each)
    else:
        yield value if isinstance(value, str) else json.dumps(value)
