"""Keeping a worker from running a run's steps in another folder than the run's own.

A relative path means nothing in another workspace. A person who resumes a run may choose to move
it, but a worker takes whatever it finds. So it leaves a run that still has such a step ahead, and
takes any other run from anywhere. Only the plan can tell: a handler's calls are not known ahead.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from planpact.actions.declaration import EXECUTE_PLAN
from planpact.documents.problems import quote
from planpact.documents.values import valid_text
from planpact.exceptions import CannotResume
from planpact.recovery import reviving
from planpact.runtime.execution import ExecutionTree, Host

_PACKS = "file.", "process.", "repo."


def check_workspace(tree: ExecutionTree, request: str | None) -> None:
    """Of a run that has been taken up, and has not begun. Raises CannotResume."""
    if (own := _workspace_of(tree.host)) is None:
        return
    history = None if request else tree.histories[tree.claim.root]
    given = history.given if history else json.loads(request or "")
    if (theirs := given.get("workspace", own)) == own:
        return
    decisions = list(tree.decisions.values())
    is_cancelled = any(each.verdict == "cancel" for each in decisions)
    if history is None:
        used = [] if is_cancelled else list(_using_workspace(given["plan"], tree.host))
    else:
        needs = (
            reviving.left_after_a_cancel(history, tree.histories, decisions)
            if is_cancelled
            else reviving.left_to_do(history, tree.histories)
        )
        used = [
            name
            for each, names in needs
            for name in names
            if name.startswith(_PACKS) or name in _using_workspace(each.plan, tree.host)
        ]
    if used:
        raise CannotResume(
            f"it needs the workspace {theirs} for {quote(used[0])}, and this worker has {own}"
        )


def _workspace_of(host: Host) -> str | None:
    """A host may have named it only to `file_actions`, whose allow-list it then is."""
    if host.files.root:
        return valid_text(str(host.files.root))
    return next(iter(getattr(host.actions.get("file.read"), "allow_list", ())), None)


def _using_workspace(plan: Mapping[str, Any], host: Host) -> Iterator[str]:
    """The actions that do so, in it and in the plans written inside it. It may be malformed."""
    parts = (plan.get(each) for each in ("steps", "finally"))
    steps = [it for each in parts if isinstance(each, list) for it in each if isinstance(it, dict)]
    for call in *steps, *(it["undo"] for it in steps if isinstance(it.get("undo"), dict)):
        name, payload = str(call.get("action")), call.get("payload", {})
        is_known = isinstance(payload, dict)
        if name == EXECUTE_PLAN.name and is_known and isinstance(payload.get("plan"), dict):
            yield from _using_workspace(payload["plan"], host)
        elif (
            name.startswith(_PACKS)
            or name == EXECUTE_PLAN.name
            or (name == "wait" and (not is_known or "path" in payload))
            # It is idempotent unless its host lets it call actions.
            or (name == "code.run" and name in host.actions and not host.actions[name].idempotent)
        ):
            yield name
