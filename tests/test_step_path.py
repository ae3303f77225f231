"""A reader can follow a step through a handful of modules."""

import sys
import threading

from planpact import Actions, PlanExecutor
from tests.building import flow, node


def test_a_step_passes_through_no_more_than_fifteen_modules(tmp_path):
    """With a plain handler, on SQLite: from one step's handler to the next one's."""
    actions, passes = Actions(), [set()]
    actions.register("mark")(lambda payload: passes.append(set()))

    def note(frame, event, argument):
        module = frame.f_globals.get("__name__", "")
        if event == "call" and module.startswith("planpact."):
            passes[-1].add(module)

    steps = [node(f"s{n}", "mark", depends_on=[f"s{n - 1}"] * (n > 0)) for n in range(40)]
    with PlanExecutor(actions=actions, store=tmp_path / "runs.db") as executor:
        threading.setprofile(note), sys.setprofile(note)
        try:
            assert executor.run(flow(*steps)).status == "success"
        finally:
            threading.setprofile(None), sys.setprofile(None)
    # Now and then a step also meets the renewal of a lease, or the like.
    usual = sorted(passes[1:-1], key=len)[len(steps) // 2]
    assert {"planpact.scheduler.state", "planpact.stores.sqlite"} <= usual
    assert len(usual) <= 15, sorted(usual)
