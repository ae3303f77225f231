"""What a workflow has a worker do for it: all that touches the store, the disk or the actions.

Each can be repeated, and Temporal repeats it until the store answers.
"""

import json
from collections.abc import Mapping
from typing import Any

from attrs import asdict

from planpact.actions.secrets import Secrets
from planpact.driver.clock import Clock
from planpact.driver.family import Host
from planpact.exceptions import DuplicateExecution, InvalidDocument, PlanpactError, StoreError
from planpact.journal.chain import Chain, Entry
from planpact.plans.admission import admit
from planpact.plans.files import NotAvailable
from planpact.recovery.history import read_family
from planpact.stores.database import Database
from planpact.stores.protocol import Batch, Claim, Summary
from planpact.stores.shared import SharedStore
from planpact.temporal import wire
from planpact.temporal.holding import held, keep
from planpact.temporal.orders import application_of

_STORED = """SELECT commits.head, top.owner FROM executions it
    JOIN commits ON execution = it.key AND seq = ?, executions top
    WHERE lower(it.execution_id) = ? AND lower(top.execution_id) = ?"""


class Chores:
    def __init__(
        self,
        host: Host,
        store: SharedStore,
        environment: Mapping[str, Any],
        secrets: Secrets,
        max_history_events: int,
    ) -> None:
        self._host, self._store = host, store
        self._environment, self._secrets = environment, secrets
        self._max_history_events = max_history_events

    async def do(self, text: str) -> str:
        fields = wire.unpack(text)
        try:
            return wire.pack(value=await getattr(self, f"_{fields.pop('chore')}")(**fields))
        except StoreError:
            raise
        except PlanpactError as error:
            return wire.pack(error=wire.error_document(error))

    async def _brief(self, root: str, digest: str | None) -> dict[str, Any]:
        """All that a workflow decides by, so that any worker can replay it. No value is given."""
        host, problems = self._host, []
        order = json.loads(await held(self._store, root, digest)) if digest else {}
        if "plan" in order:  # Only here can a payload's own class refuse it.
            application = application_of(order, self._environment, self._secrets.values)
            submission = admit(application, host.actions, host.limits, Clock().now())
            problems = [asdict(each) for each in submission.problems[:1]]
        return {
            "order": order,
            "problems": problems,
            "actions": {name: wire.declaration_document(it) for name, it in host.actions.items()},
            "limits": asdict(host.limits),
            "environment": list(self._environment),
            "secrets": list(self._secrets.values),
            "workspace": host.files.root and str(host.files.root),
            "max_history_events": self._max_history_events,
        }

    async def _commit(
        self,
        claim: list[str],
        summary: list[Any],
        changed: bool,
        length: int,
        head: str | None,
        entries: list[list[Any]],
        decided: int,
    ) -> dict[str, Any]:
        """Gives the new head; and the decisions, if there are more than were `decided`."""
        own, line = _claim(*claim), Summary._make(summary)
        ids = line.execution_id.lower(), own.root.lower()

        def stored(database: Database) -> list[Any]:
            return list(database.sql.select(_STORED, length, *ids))

        # An earlier try may have stored it, with other salts.
        for head_now, owner in await self._store.ask(stored, writes=True):
            if owner != own.token and not (line.sealed and length):
                raise own.lost() if length or line.root else DuplicateExecution(line.execution_id)
            head = head_now
            break
        else:
            chain = Chain(line.execution_id, length, head, self._host.signer)
            stretch = chain.link([Entry(*each) for each in entries])
            if pending := self._store.append(Batch(line, stretch, own, changed)):
                await pending
            head = stretch.head
        decisions = await self._decisions(own.root)
        return {"head": head, "decisions": decisions if len(decisions) > decided else []}

    async def _claim(self, claim: list[str]) -> None:
        await self._store.claim(_claim(*claim))

    async def _release(self, claim: list[str]) -> None:
        await self._store.ask(lambda database: database.release([_claim(*claim)]), writes=True)

    async def _read(self, execution_id: str) -> dict[str, list[str]]:
        """With every journal that is read along with it: a chore for each would fill a history."""
        found = {execution_id: await self._store.read(execution_id)}

        async def read(name: str) -> list[str]:
            if name not in found:
                found[name] = await self._store.read(name)
            return list(found[name])  # Parsing uses it up.

        if found[execution_id]:
            await read_family(read, execution_id, predecessors=True)
        return found

    async def _receipts(self, root: str, names: dict[str, str]) -> None:
        await keep(self._store, root, names)

    async def _find(self, execution_id: str) -> list[Any] | None:
        found = await self._store.find(execution_id)
        return found and [list(found.summary), found.owned]

    async def _decisions(self, root: str) -> list[Any]:
        return [list(each) for each in await self._store.decisions(root)]

    async def _plan_file(self, path: str) -> dict[str, Any]:
        try:
            plan = self._host.files.read(path).value
        except NotAvailable as error:
            return {"code": error.code, "message": str(error)}
        except InvalidDocument as error:
            message = self._secrets.mask(f"its child plan is unreadable: {error}")
            return {"code": "CHILD_FAILED", "message": message}
        if name := self._secrets.found_in(plan):
            message = f"its child plan's file holds the value of the secret {name}"
            return {"code": "CHILD_FAILED", "message": message}
        return {"plan": plan}


def _claim(root: str, token: str) -> Claim:
    claim = Claim(root, lambda news: None)
    claim.token, claim.is_temporals = token, True
    return claim
