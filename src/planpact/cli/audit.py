"""`planpact audit`."""

import itertools
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack

import click

from planpact.audit.batch import Batch
from planpact.audit.findings import ASPECTS, Report, pruned
from planpact.audit.sources import Source, Unreadable
from planpact.cli.counting import counting
from planpact.cli.output import EXIT_FINDINGS
from planpact.cli.sheets import Case, Row, Sheet, format_options, publish
from planpact.cli.stored import database_of
from planpact.exceptions import StoreError, UsageError
from planpact.stores.database import Database

_OF_ONE_JOURNAL = re.compile(r"(SUB|UND|RED|EXP)-|the rule|\w+, ")


@click.command("audit")
@click.argument("paths", metavar="[FILE]...", nargs=-1)
@click.option("--store", metavar="FILE_OR_URL", help="Audit every journal in this store.")
@click.option(
    "--key",
    "keys",
    multiple=True,
    metavar="PUBLIC_KEY",
    help="Each journal must be signed with its pair. Repeatable: any one of them will do.",
)
@click.option(
    "--index",
    "indexes",
    multiple=True,
    metavar="FILE",
    help="From `runs index`. Each run in it must be here. Repeatable.",
)
@click.option("--rules", multiple=True, metavar="FILE", help="Rules of your own. Repeatable.")
@click.option(
    "--contract", "contracts", multiple=True, metavar="DIR", help="Your own contract. Repeatable."
)
@format_options
def audit(
    paths: Sequence[str],
    store: str | None,
    keys: Sequence[str],
    indexes: Sequence[str],
    rules: Sequence[str],
    contracts: Sequence[str],
    form: str,
    output: str | None,
) -> None:
    """Verify journals: their integrity, completeness, authenticity and conformance.

    A FILE is an export, a folder of .jsonl exports, or - for standard input. Exits 0 only if every
    journal has no finding, and is finished or ends in a signed head. Those that were pruned are
    listed as such.
    """
    if bool(paths) == (store is not None):
        raise UsageError("give journal files, or else --store FILE")
    for path in itertools.chain(paths, indexes):
        if path != "-" and not os.path.exists(path):
            raise UsageError(f"{path}: there is no such file")
    batch = Batch(keys, indexes, rules, contracts)
    with ExitStack() as stack:
        journals: Iterator[str | Source]
        gone: Iterable[Report] = ()
        if paths:
            total, journals = sum(1 for _ in _files(paths, indexes)), _files(paths, indexes)
        else:
            database = stack.enter_context(database_of(store))
            total = database.count()
            # One may be pruned after it was listed. It is then among those that are gone.
            listed = (it for it in database.heads() if it.pruned_at is None)
            held = (it for it in listed if not database.is_pruned(it.execution_id))
            journals = (stored_journal(database, it.execution_id, it.status) for it in held)
            gone = () if indexes else _pruned(database)
        if not total and not indexes:
            raise UsageError(f"there is no journal in {', '.join(paths) or database.sql.name}")
        with counting("auditing", total) as advance:
            reports = batch.reports(journals, is_whole_store=not paths, on_journal=advance)
            first = list(itertools.islice(reports, 1))
        sheet = _AuditSheet(itertools.chain(first, reports, gone))
        publish(
            sheet,
            form,
            output,
            keep=itertools.chain(_files(paths, indexes), [store], keys, indexes, rules),
        )
    sys.exit(EXIT_FINDINGS if sheet.counts.keys() - {"valid", "open", "pruned"} else 0)


def _files(paths: Sequence[str], indexes: Sequence[str]) -> Iterator[str]:
    left_out = set(map(os.path.abspath, indexes))  # A pattern such as *.jsonl may take them in.
    for path in paths:
        names = [path]
        if os.path.isdir(path):
            found = (it.path for it in os.scandir(path) if it.name.lower().endswith(".jsonl"))
            names = sorted(it for it in found if os.path.isfile(it) or not os.path.exists(it))
        yield from (it for it in names if os.path.abspath(it) not in left_out)


def _pruned(database: Database) -> Iterator[Report]:
    for name, records, _, _, at in database.heads():
        if at is not None:
            yield pruned(name, name, records, at)


def stored_journal(database: Database, execution_id: str, status: str | None) -> Source:
    def lines() -> Iterator[str]:
        try:
            yield from (f"{each}\n" for each in database.lines(execution_id))
        except StoreError as error:
            raise Unreadable(str(error)) from None

    listed = {"execution_id": execution_id, "status": status} if status else None
    return Source(execution_id, lines(), listed)


class _AuditSheet(Sheet):
    title, unit, member, columns = "Audit", "journal", "journals", ASPECTS

    def __init__(self, reports: Iterator[Report]) -> None:
        super().__init__()
        self._reports = reports
        self._applied: Counter[str] = Counter()
        self._unchecked: Counter[str] = Counter()

    def rows(self) -> Iterator[Row]:
        for report in self._reports:
            self._applied.update(report.rules_applied)
            general = [each for each in report.not_checked if not _OF_ONE_JOURNAL.match(each)]
            self._unchecked.update(general)
            cases = [
                Case(aspect, verdict, [str(it) for it in report.findings if it.aspect == aspect])
                for aspect, verdict in report.verdicts.items()
            ]
            said = f"outcome {report.outcome}, " if report.outcome else ""
            notes = [f"not checked: {each}" for each in report.not_checked if each not in general]
            about = f"{said}{report.records} record(s)"
            yield Row(
                report.source,
                report.status,
                about,
                cases,
                notes,
                report.to_dict(),
                report.not_checked,
            )

    def remarks(self) -> list[str]:
        return [
            *(f"not checked in {count:,}: {each}" for each, count in self._unchecked.items()),
            *(f"rule {name}: applied {count:,} time(s)" for name, count in self._applied.items()),
        ]
