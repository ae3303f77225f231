"""Answers that were cut short, kept so that the rest can be fetched."""

import json
import secrets
import threading
from collections import OrderedDict
from functools import lru_cache
from typing import Any

from planpact.documents.problems import pointer_parts
from planpact.exceptions import UsageError
from planpact.mcp.fitting import dumped, fitted

MAX_KEPT_CHARACTERS = 2**26


class Results:
    """The least recently used go first. The latest always stays."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, str] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()
        self._parsed = lru_cache(maxsize=1)(json.loads)
        """A client that pages through a result asks for the same one many times."""

    def answer(self, value: Any, max_tokens: int) -> str:
        return dumped(fitted(value, max_tokens, lambda: self._keep(dumped(value))))

    def _keep(self, text: str) -> str:
        handle = secrets.token_hex(4)  # Not a count: one from an earlier server must not work.
        with self._lock:
            self._kept[handle] = text
            self._size += len(text)
            while self._size > MAX_KEPT_CHARACTERS and len(self._kept) > 1:
                self._size -= len(self._kept.popitem(last=False)[1])
        return handle

    def fetch(self, handle: str, path: str, offset: int, max_tokens: int) -> str:
        with self._lock:
            if (text := self._kept.get(handle)) is None:
                raise UsageError(f"no result is kept as {handle!r}; call the first tool again")
            self._kept.move_to_end(handle)
        value = self._parsed(text)
        if path[:1] not in ("", "/"):
            raise UsageError(f"path is a JSON pointer, such as /matches/0, not {path!r}")
        for part in pointer_parts(path):
            if (
                isinstance(value, list)
                and part.isdecimal()
                and len(part) < 19
                and int(part) < len(value)
            ):
                value = value[int(part)]
            elif isinstance(value, dict) and part in value:
                value = value[part]
            else:
                raise UsageError(f"that result has nothing at {path!r}")
        if offset > (length := len(value) if isinstance(value, str | list | dict) else 0):
            raise UsageError(f"offset {offset} is past the end of what is at {path!r}, at {length}")
        answer = fitted(value, max_tokens, lambda: handle, path, offset)
        if any((it["path"], it["next"]) == (path, offset) for it in answer.get("omitted", ())):
            raise UsageError(f"nothing more fits in {max_tokens} tokens; raise max_tokens")
        return dumped(answer)
