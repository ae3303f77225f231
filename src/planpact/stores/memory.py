"""Journals in memory, within bounds."""

import threading
from collections import deque
from collections.abc import Sequence

from planpact.exceptions import DuplicateExecution
from planpact.journal.chain import Record
from planpact.stores.protocol import Summary

MAX_EXECUTIONS = 1000
MAX_BYTES = 64 * 2**20


class MemoryStore:
    """Past a bound, forgets the oldest finished executions, but never the latest."""

    def __init__(self, max_executions: int = MAX_EXECUTIONS, max_bytes: int = MAX_BYTES) -> None:
        self._max_executions = max_executions
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._journals: dict[str, list[Record]] = {}
        self._sealed: deque[tuple[str, int]] = deque()
        self._sealed_bytes = 0

    def append(self, summary: Summary, records: Sequence[Record]) -> None:
        key = summary.execution_id.lower()
        with self._lock:
            if records[0].seq == 0:
                if key in self._journals:
                    raise DuplicateExecution(summary.execution_id)
                self._journals[key] = []
            self._journals[key] += records
            if summary.sealed:
                self._retire(key)

    def _retire(self, key: str) -> None:
        size = sum(len(each.envelope) + len(each.body or "") for each in self._journals[key])
        self._sealed.append((key, size))
        self._sealed_bytes += size
        while len(self._sealed) > 1 and (
            len(self._sealed) > self._max_executions or self._sealed_bytes > self._max_bytes
        ):
            oldest, size = self._sealed.popleft()
            self._sealed_bytes -= size
            del self._journals[oldest]

    async def read(self, execution_id: str) -> list[Record]:
        with self._lock:
            return list(self._journals.get(execution_id.lower(), ()))

    def close(self) -> None:
        """It holds nothing but memory, and stays readable."""
