"""Auditing many journals: each on its own, and then against the others and the index."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

from planpact.audit.crosschecks import check_claims, check_rivals
from planpact.audit.examining import Examination, Terms
from planpact.audit.findings import Report
from planpact.audit.index import Index
from planpact.audit.ledger import Ledger, Seen
from planpact.audit.rules import load_rules
from planpact.audit.sources import Journal, Source, source_of
from planpact.audit.standards import Standards
from planpact.exceptions import UsageError
from planpact.journal.signing import Key, Verifier

FilePath = str | os.PathLike[str]


def audit_journals(
    journals: Iterable[Journal],
    *,
    key: Key | None = None,
    index: FilePath | None = None,
    rules: FilePath | None = None,
    contracts: Iterable[FilePath] = (),
) -> Iterator[Report]:
    """A report for each journal, in order; then for an index at fault, and each run that is gone.

    A journal is the path of an export, or its records. Whatever is wrong with one is a finding.
    A key, rules or a contract that cannot be read raise UsageError or InvalidDocument at once.
    """
    if isinstance(journals, str | os.PathLike) or isinstance(contracts, str | os.PathLike):
        raise UsageError("journals and contracts are lists, even of one")
    return Batch(key, index, rules, contracts).reports(journals)


class Batch:
    def __init__(
        self,
        key: Key | None,
        index: FilePath | None,
        rules: FilePath | None,
        contracts: Iterable[FilePath],
    ) -> None:
        verifier = None if key is None else Verifier(key)
        self._terms = Terms(
            Standards(contracts), verifier, [] if rules is None else load_rules(rules)
        )
        self._index_path = index

    def reports(
        self,
        journals: Iterable[Journal | Source],
        *,
        is_whole_store: bool = False,
        on_journal: Callable[[int], None] = lambda count: None,
    ) -> Iterator[Report]:
        """The first comes once every journal has been read."""
        with closing(Ledger()) as ledger:
            path = self._index_path
            index = None if path is None else Index(path, self._terms.key, ledger)
            for number, journal in enumerate(journals, 1):
                self._examine(number, source_of(journal, number), ledger, index)
                on_journal(number)
            for number, tally in ledger.tallies():
                check_claims(number, tally, ledger, self._terms.rules, is_whole_store)
                yield tally.report()
            yield from index.reports() if index else ()

    def _examine(self, number: int, source: Source, ledger: Ledger, index: Index | None) -> None:
        examination = Examination(source, self._terms)
        tally, links = examination.tally, examination.links
        examination.run(index.watcher(tally) if index else lambda record: None)
        seen = None
        if tally.execution_id:
            seal = links.seal["hash"] if links.seal and links.is_intact else None
            redrives, is_followed = examination.opened.get("redrives"), bool(examination.relations)
            seen = Seen(tally.execution_id, number, tally.source, seal, redrives, is_followed)
            check_rivals(seen, tally, ledger)
            if index and links.is_intact:
                index.check_length(tally)
        told = {"execution_id": tally.execution_id, "status": tally.outcome}
        if links.seal and links.is_intact and source.listed not in (None, told):
            tally.find("AUD-7", "the store lists it with another id or outcome", "integrity")
        ledger.add(number, tally, seen, examination.relations)
