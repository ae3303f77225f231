"""Auditing many journals: each on its own, and then against the others and the index."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

from planpact.audit.examining import Examination, Terms
from planpact.audit.findings import Report, Tally
from planpact.audit.index import Index
from planpact.audit.ledger import Ledger, Seen
from planpact.audit.relations import Claim
from planpact.audit.rules import load_rules, unchecked
from planpact.audit.sources import Journal, Source, source_of
from planpact.audit.standards import Standards
from planpact.exceptions import UsageError
from planpact.journal.signing import Key, Verifier

FilePath = str | os.PathLike[str]

_KINDS = {"SUB-2": "child", "UND-4": "rollback", "RED-2": "predecessor"}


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
                for claim in ledger.claims(number):
                    self._check_claim(claim, tally, ledger, is_whole_store)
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
            _check_rivals(seen, tally, ledger)
            if index and links.is_intact:
                index.check_length(tally)
        told = {"execution_id": tally.execution_id, "status": tally.outcome}
        if links.seal and links.is_intact and source.listed not in (None, told):
            tally.find("AUD-7", "the store lists it with another id or outcome", "integrity")
        ledger.add(number, tally, seen, examination.relations)

    def _check_claim(self, claim: Claim, tally: Tally, ledger: Ledger, is_whole: bool) -> None:
        other = f"its {_KINDS[claim.clause]} {claim.execution_id}"
        journals = list(ledger.journals("execution_id", claim.execution_id))
        if followed := [each for each in journals if each.is_followed]:
            _compare(claim, other, max(followed, key=lambda each: bool(each.seal)), tally, ledger)
        elif journals:
            tally.skip(f"{claim.clause}: the journal of {other} cannot be followed")
        elif is_whole and claim.is_certain:
            tally.find(
                "AUD-7", f"the store does not hold {other}", "completeness", record=claim.record
            )
        elif claim.is_certain or not (is_whole or self._index_path):
            reason = f"the journal of {other} was not given"
            tally.skip(f"{claim.clause}: {reason}")
            for rule in self._terms.rules:
                if rule.each == "call" and not any(it.rule == rule.id for it in tally.findings):
                    unchecked(rule.id, reason, claim.record, tally)


def _check_rivals(seen: Seen, tally: Tally, ledger: Ledger) -> None:
    for other in ledger.journals("execution_id", seen.execution_id) if seen.seal else ():
        if other.seal not in (None, seen.seal):
            tally.find("AUD-7", f"{other.source} is another journal of the same execution")
            break
    for other in ledger.journals("redrives", seen.redrives) if seen.redrives else ():
        if other.execution_id != seen.execution_id:
            tally.find("RED-1", f"{other.execution_id} also redrives {seen.redrives}", record=0)
            break


def _compare(claim: Claim, other: str, seen: Seen, tally: Tally, ledger: Ledger) -> None:
    shown = ledger.shown(seen.number, claim.part)
    if shown is None:
        if seen.seal:
            tally.find(
                claim.clause, f"{other} has no such call that succeeded", record=claim.record
            )
        return
    if differing := [
        key for key in claim.facts if shown.get(key, claim.facts[key]) != claim.facts[key]
    ]:
        message = f"the journal of {other} differs from it in: {', '.join(differing)}"
        tally.find(claim.clause, message, record=claim.record)
