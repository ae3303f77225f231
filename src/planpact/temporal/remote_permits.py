"""Inside a workflow: its steps' requests for permits. The workers' side is in `permits`."""

from collections.abc import Callable, Collection
from functools import partial

from temporalio import workflow

from planpact.actions.rates import ActionLimit
from planpact.runtime.execution import ExecutionTree
from planpact.runtime.permits import Answer
from planpact.stores.protocol import PermitChanges, Ticket
from planpact.temporal.remote import Activities


class RemotePermits:
    """All that changes while one chore is under way goes with the next, so the order is kept."""

    def __init__(
        self,
        activities: Activities,
        in_turn: Callable[[Callable[[], None]], None],
        on_held_back: Callable[[], None],
    ) -> None:
        self._activities, self._in_turn, self._on_held_back = activities, in_turn, on_held_back
        self._requests: dict[str, Request] = {}
        """Those that have not been given back, by ticket."""
        self._returned: list[Request] = []
        self._ended: list[str] = []

    def ask(
        self, action: str, limit: ActionLimit, ticket: Ticket, on_answer: Callable[[Answer], None]
    ) -> "Request":
        self._requests[ticket.id] = request = Request(action, ticket.id, on_answer, self._give_back)
        return request

    def _give_back(self, request: "Request") -> None:
        if self._is_open(request):
            del self._requests[request.id]
            self._returned += [request] if request.is_sent else []

    def _is_open(self, request: "Request") -> bool:
        """A step's next attempt has the same ticket."""
        return self._requests.get(request.id) is request

    def of_step(self, execution_id: str, address: str) -> "Request | None":
        return self._requests.get(f"{execution_id.lower()} {address}")

    def attempt_ended(self, ticket: str) -> None:
        """Its worker may not have given back the permits of its handler's calls."""
        self._ended.append(ticket)

    def held_back(self) -> list["Request"]:
        return [it for it in self._requests.values() if it.is_held_back and not it.is_granted]

    def take(self, requests: Collection["Request"], granted: Collection[str]) -> None:
        """The store was read after it had those requests, so no grant is an earlier one's."""
        for each in requests:
            self._in_turn(partial(self._answer, each, each.id in granted))

    def _answer(self, request: "Request", is_granted: bool) -> None:
        if request.is_granted or not self._is_open(request):
            return
        if is_granted:
            request.is_granted = True
            request.on_answer(True)
        elif not request.is_held_back:
            request.is_held_back = True
            self._on_held_back()  # The ring for its grant may have overtaken this answer.
            request.on_answer(False)

    async def serve(self, tree: ExecutionTree) -> None:
        def unsent() -> list[Request]:
            return [each for each in self._requests.values() if not each.is_sent]

        # The store drops a request that overtakes a new run's first commit, as it has no owner.
        await workflow.wait_condition(lambda: self._activities.is_claim_stored)
        number = 0
        while True:
            await workflow.wait_condition(lambda: bool(self._returned or self._ended or unsent()))
            asked, returned, ended = unsent(), self._returned, self._ended
            self._returned, self._ended, number = [], [], number + 1
            for each in asked:
                each.is_sent = True
            # A worker may have died before it noted a start, so each grant counts as used.
            parts = [each for each in returned if each.is_granted], returned, asked
            changes: dict[str, list[list[str]]] = {}
            for place, part in enumerate(parts):
                for each in part:
                    changes.setdefault(each.action, [[] for _ in PermitChanges._fields])
                    changes[each.action][place].append(each.id)
            about = {"claim": self._activities.claim, "priority": tree.priority, "number": number}
            try:
                granted = await self._activities.ask(
                    "permits", **about, changes=changes, ended=ended
                )
                self.take(asked, granted)
            except Exception as error:
                if not self._activities.is_over:
                    tree.abandon(error)
                return


class Request:
    def __init__(
        self,
        action: str,
        ticket_id: str,
        on_answer: Callable[[Answer], None],
        on_end: Callable[["Request"], None],
    ) -> None:
        self.action, self.id, self.on_answer, self._on_end = action, ticket_id, on_answer, on_end
        self.is_sent = self.is_held_back = self.is_granted = False

    def use(self) -> None:
        """The attempt's worker notes that, as it calls the handler."""

    def give_back(self) -> None:
        self._on_end(self)

    def leave(self) -> None:
        """Not called before a continue-as-new, so its step then keeps its place."""
        self.give_back()
