"""Expected values are what XState 5 and 4 do."""

import pytest

from planpact.exceptions import InvalidDocument
from tests.contracts.importing import xstate


def watched(name, **more):
    return {"entry": f"enter_{name}", "exit": f"exit_{name}", **more}


def nest(**states):
    return {"initial": next(iter(states)), "states": states}


def test_guards_are_facts_and_keep_their_priority(tmp_path):
    pay = [
        {"guard": "isLarge", "target": "review"},
        {"guard": {"type": "isKnown"}, "target": "#shop.paid", "actions": ["charge", "thank"]},
    ]
    config = {"id": "shop", **nest(placed={"on": {"pay": pay}}, review={}, paid={"type": "final"})}
    machine = xstate(tmp_path, config).start()
    assert (machine.machine.name, machine.lost) == ("shop", [])
    assert (machine.send("pay", is_large=False, is_known=False), machine.active) == ([], {"placed"})
    assert machine.send("pay", is_large=False, is_known=True) == ["charge", "thank"]
    machine.start().send("pay", is_large=True, is_known=True)
    assert machine.active == {"review"}


@pytest.mark.parametrize(
    ("version", "transition", "effects"),
    [
        (5, {"target": "p"}, ["exit_a", "enter_a"]),
        (5, {"target": ".a"}, ["exit_a", "enter_a"]),
        (5, {"target": "p.b"}, ["exit_a", "enter_b"]),
        (5, {"target": ".b", "reenter": True}, ["exit_a", "exit_p", "enter_p", "enter_b"]),
        (4, {"target": "p"}, ["exit_a", "exit_p", "enter_p", "enter_a"]),
        (4, {"target": ".a"}, []),
        (4, {"target": ".b"}, ["exit_a", "enter_b"]),
        (None, {"target": ".b", "internal": False}, ["exit_a", "exit_p", "enter_p", "enter_b"]),
    ],
)
def test_each_version_leaves_its_own_states(tmp_path, version, transition, effects):
    config = nest(p=watched("p", on={"go": transition}, **nest(a=watched("a"), b=watched("b"))))
    assert xstate(tmp_path, config, xstate_version=version).start().send("go") == effects


@pytest.mark.parametrize(("version", "active"), [(5, {"a2", "b1"}), (4, {"a2", "b2"})])
def test_a_transition_into_a_region_keeps_its_parallel_state(tmp_path, version, active):
    regions = {"a": nest(a1={}, a2={}), "b": nest(b1={"on": {"next": "b2"}}, b2={})}
    config = nest(p=watched("p", type="parallel", states=regions, on={"go": ".a.a2"}))
    machine = xstate(tmp_path, config, xstate_version=version).start()
    machine.send("next")
    assert (machine.send("go"), machine.active, machine.lost) == ([], active, [])


def test_an_outer_rule_waits_for_every_region_and_can_be_forbidden(tmp_path):
    regions = {"a": {}, "b": nest(b1={"on": {"log": {}, "next": "b2"}}, b2={})}
    config = {"type": "parallel", "states": regions, "on": {"log": {"actions": "write"}}}
    machine = xstate(tmp_path, config).start()
    assert [machine.send(each) for each in ("log", "next", "log")] == [[], [], ["write"]]


def test_the_most_exact_descriptor_wins(tmp_path):
    on = {key: {"actions": name} for key, name in [("*", "any"), ("m.*", "m"), ("m.up", "up")]}
    machine = xstate(tmp_path, nest(a={"on": on}), events=["m.down", "key"]).start()
    assert [machine.send(each) for each in ("m.up", "m.down", "key")] == [["up"], ["m"], ["any"]]


def test_delays_completion_raised_events_and_context(tmp_path):
    raised = {"type": "xstate.raise", "event": {"type": "ready"}}
    assigned = {"type": "xstate.assign", "assignment": {"user": {"name": "Ada's"}}}
    work = nest(idle={"after": {"0": "busy"}}, busy={"always": "over"}, over={"type": "final"})
    config = {
        "context": {"user": None, "tries": 3},
        "exit": "close",
        **nest(
            work={**work, "onDone": {"target": "idle", "actions": [assigned, raised]}},
            idle={"on": {"ready": "end"}},
            end={"type": "final", "entry": "wave"},
        ),
    }
    machine = xstate(tmp_path, config).start()
    assert (machine.active, machine.lost) == ({"work.idle"}, [])
    machine.instance.send_due()
    assert (machine.instance.outcome, machine.effects.performed) == ("success", ["wave", "close"])
    assert machine.instance.context.to_json() == {"user": {"name": "Ada's"}, "tries": 3}


def test_a_parallel_machine_ends_when_its_regions_have(tmp_path):
    regions = {
        it: nest(**{f"{it}1": {"on": {it: f"{it}2"}}, f"{it}2": {"type": "final"}}) for it in "ab"
    }
    machine = xstate(tmp_path, {"type": "parallel", "states": regions}).start()
    outcomes = [(machine.send(event), machine.instance.outcome)[1] for event in "ab"]
    assert outcomes == [None, "success"]


@pytest.mark.parametrize(
    ("version", "target", "active"),
    [(5, "#a.b", "b"), (5, "#a\\.b", "dotted"), (4, "#a.b", "dotted"), (5, "#main.a.b", "b")],
)
def test_a_dot_ends_an_id_only_in_version_5(tmp_path, version, target, active):
    states = nest(start={"on": {"go": target}}, dotted={"id": "a.b"}, a=nest(x={}, b={}))
    states["states"]["a"]["id"] = "a"
    machine = xstate(tmp_path, {"id": "main", **states}, xstate_version=version).start()
    machine.send("go")
    assert machine.active == {active}


def test_a_final_state_inside_another_keeps_its_transitions(tmp_path):
    sent = watched("sent", type="final", on={"go": {"guard": "again", "target": "draft"}})
    mail = watched("mail", on={"go": "gone"}, **nest(draft={"on": {"send": "sent"}}, sent=sent))
    machine = xstate(tmp_path, nest(mail=mail, gone={})).start()
    machine.send("send")
    assert (machine.send("go", again=True), machine.active) == (["exit_sent"], {"draft"})
    assert (machine.send("go", again=True), machine.active) == (["exit_mail"], {"gone"})
    machine.start().send("send")
    assert machine.send("go", again=False) == ["exit_sent", "exit_mail"]


def test_a_machine_can_end_by_its_own_transition_in_version_4(tmp_path):
    config = {"on": {"quit": ".over"}, **nest(a=watched("a"), over={"type": "final"})}
    machine = xstate(tmp_path, config, xstate_version=4).start()
    assert (machine.send("quit"), machine.instance.outcome) == (["exit_a"], "success")


def test_a_machine_keeps_a_name_with_dots(tmp_path):
    machine = xstate(tmp_path, {"id": "app.auth", **nest(out={})}).start()
    assert (machine.machine.name, machine.lost, machine.active) == ("app.auth", [], {"out"})


def test_each_set_of_parameters_has_its_own_effect(tmp_path):
    actions = [{"type": "track", "params": {"page": page}} for page in ("home", "cart", "home")]
    machine = xstate(tmp_path, nest(a={"on": {"go": {"actions": actions}}})).start()
    assert machine.send("go") == ["track_home", "track_cart", "track_home"]


@pytest.mark.parametrize(
    ("state", "said"),
    [
        ({"invoke": {"src": "fetch"}}, '"invoke" is left out'),
        ({"always": {"guard": "ok", "target": "b"}}, "no sender"),
        ({"after": {"10": {"guard": "ok", "target": "b"}}}, "no sender"),
        ({"after": {"TIMEOUT": "b"}}, 'after "TIMEOUT"'),
        ({"entry": [None]}, "code that JSON cannot hold"),
        ({"entry": {"type": "xstate.assign", "assignment": {}}}, "assigns by code"),
        ({"entry": {"type": "xstate.sendTo"}}, "xstate.sendTo"),
        (
            {"entry": {"type": "xstate.raise", "event": "e"}, "on": {"e": {"guard": "ok"}}},
            "raising",
        ),
    ],
)
def test_what_is_left_out_is_named_and_the_rest_runs(tmp_path, state, said):
    machine = xstate(tmp_path, nest(a=state, b={})).start()
    ((line, message),) = machine.lost
    assert (said in message, line > 4, machine.active) == (True, True, {"a"})


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ([], "not an XState config"),
        ({"states": {"a": {}}}, "has no initial"),
        (nest(open={"on": {"go": "opem"}}), r':6: the machine has no state "opem"\. Did you mean'),
        (nest(a={"on": {"go": "#b"}}), 'no state has the id "b"'),
        (nest(a={"on": {"go": 5}}), "/states/a/on/go: expected an object, not 5"),
        (nest(a={"type": "choice"}), "expected atomic"),
        (nest(a={"on": {"go": {"target": ["a", "b"]}}}, b={}), ":6: a and b cannot be entered"),
        (nest(a=7), "expected an object"),
    ],
)
def test_a_bad_config_is_refused(tmp_path, config, said):
    with pytest.raises(InvalidDocument, match=said):
        xstate(tmp_path, config)
