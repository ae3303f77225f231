"""The `repo.*` actions that only read, as functions of a payload."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from planpact.steps._repo import documents, finding, impact, suspecting, verifying
from planpact.steps._repo.changes import changes_of
from planpact.steps._repo.index import Index, View
from planpact.steps._workspace import Workspace

GoOn = Callable[[], object]
_POLL_S = 0.05


class Questions:
    """They take turns. `go_on` raises when the asker has left."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._index = workspace, Index(workspace)
        self._turn = threading.Lock()

    @contextmanager
    def _view(self, go_on: GoOn) -> Iterator[View]:
        while not self._turn.acquire(timeout=_POLL_S):
            go_on()
        try:
            yield self._index.view(go_on)
        finally:
            self._turn.release()

    def index(self, _: documents.Nothing, go_on: GoOn) -> documents.Indexed:
        with self._view(go_on) as view:
            return self._index.summary(view)

    def find(self, payload: documents.Find, go_on: GoOn) -> documents.Matches:
        with self._view(go_on) as view:
            return finding.find(view, payload)

    def refs(self, payload: documents.Refs, go_on: GoOn) -> documents.References:
        with self._view(go_on) as view:
            return finding.refs(view, payload)

    def diff_impact(self, payload: documents.Change, go_on: GoOn) -> documents.Impact:
        with self._view(go_on) as view:
            return impact.impact(changes_of(view, self._workspace, payload), payload.depth)

    def tests_for(self, payload: documents.Choice, go_on: GoOn) -> documents.Tests:
        with self._view(go_on) as view:
            return impact.tests_for(view, changes_of(view, self._workspace, payload), payload)

    def verify_plan(self, payload: documents.Choice, go_on: GoOn) -> documents.Verification:
        with self._view(go_on) as view:
            return verifying.verification(view, changes_of(view, self._workspace, payload), payload)

    def suspects(self, payload: documents.Symptoms, go_on: GoOn) -> documents.Suspects:
        with self._view(go_on) as view:
            return suspecting.suspects(view, payload)
