"""Random version 2 plans, and what the spec says of any run of one."""

from operator import methodcaller

from planpact import PlanValidator
from planpact.kernel.interpreter import Commit
from planpact.scheduler import messages
from tests.building import PATHS, codes, fates, flow, node
from tests.scheduler.replaying import by_address, replay
from tests.scheduler.virtual import Act, Virtual

CALM = [*[Act()] * 6, Act(code="FLAKY"), Act(code="OTHER"), Act(code="X", severity="warn")]
WILD = [
    *CALM,
    *[Act(takes_ms=12)] * 3,
    Act(code="X", severity="fatal"),
    Act(code="STEP_FAILED", lost=True),
    Act(takes_ms=1000),
    Act(takes_ms=30, stoppable=False),
    Act(takes_ms=1000, stoppable=False),
]
PERMITS = [None] * 6 + [1, 2, 3, 4]
GOING_ON = ("running", "waiting")
HAS_OUTPUT = ("succeeded", "partial")


def scenario(pick, calm=False):
    """`pick` chooses from a list. A calm run has no timeout, cancel or limit."""
    count = pick([1, 2, 3, 4, 5, 6])
    rank = [pick(range(count)) for _ in range(count)]
    steps, acts = [], {}
    for number in range(count):
        step = node(f"s{number}", pick(["work", "work", "look", "execute_plan"]))
        links = {f"s{n}": pick("-dar") for n in range(count) if rank[n] < rank[number]}
        step["depends_on"] = [name for name, link in links.items() if link == "d"]
        step["after"] = [name for name, link in links.items() if link == "a"]
        given = {name: f"${{{{ steps.{name}.output }}}}" for name in links if links[name] == "r"}
        given |= pick([{}] * 9 + [{"bad": "${{ 1 / 0 }}"}])
        is_child = step["action"] == "execute_plan"
        step["payload"] = {"plan": "child.yaml", "inputs": given} if is_child else given
        step["on_failure"] = pick(["halt", "skip", "skip"])
        step |= pick([{}] * 6 + [{"when": "1 > 2"}, {"when": "1 < 2"}])
        step |= pick([{}] * 5 + [{"for_each": [0] * size} for size in (0, 1, 3)])
        step |= {} if calm else {"timeout_ms": pick([20, 20, None])}
        listed = pick([{}, {}, {"codes": ["FLAKY"]}, {"codes": ["STEP_TIMEOUT"]}])
        step["retry"] = {"max_attempts": pick([1, 2, 3]), "backoff_ms": pick([0, 8]), **listed}
        steps.append(step)
        choices = (CALM if calm else WILD) + [Act(partial=True)] * 3 * is_child
        for address in addresses(step):
            acts |= {(address, attempt): pick(choices) for attempt in (1, 2, 3)}
    if calm:
        return flow(*steps), acts, {}
    document = flow(
        *steps,
        max_parallel=pick([1, 2, 16]),
        timeout_ms=pick([5000, 5000, 45]),
        outputs={"first": pick(["${{ steps.s0.output }}"] * 9 + ["${{ 1 / 0 }}"])},
    )
    options = {
        "cancel_ms": pick([None] * 8 + [0, 3, 22, 40]),
        "halt_ms": pick([None] * 8 + [2, 21]),
        "noise": pick([None, 1]),
        "limits": pick([{}] * 4 + [{"max_running": 1}, {"max_steps": 7}]),
        "permits": pick(PERMITS),
    }
    return document, acts, options


def addresses(step):
    if "for_each" in step:
        return [f"{step['id']}[{index}]" for index in range(len(step["for_each"]))]
    return [step["id"]]


def needs(step):
    given = step["payload"].get("inputs", step["payload"])
    return [*step["depends_on"], *(name for name in given if name != "bad")]


def foretold(document, acts):
    """Each step's status in a calm run, worked out from the spec alone; None if the run halts."""
    steps, known, halts = {each["id"]: each for each in document["steps"]}, {}, []

    def attempts(step, address):
        if "bad" in step["payload"].get("inputs", step["payload"]):
            halts.append(step["on_failure"] == "halt")
            return "failed"
        retry = step["retry"]
        for attempt in range(1, retry["max_attempts"] + 1):
            act = acts[address, attempt]
            if act.code is None:
                return "partial" if act.partial else "succeeded"
            if act.severity == "warn":
                return "failed"
            if act.code not in retry.get("codes", [act.code]):
                break
        halts.append(step["on_failure"] == "halt")
        return "failed"

    def status(step):
        before = [fate(name) for name in needs(step)]
        if "omitted" in before:
            return "omitted"
        if any(each not in HAS_OUTPUT for each in before):
            halts.append(step["on_failure"] == "halt")
            return "skipped"
        if step.get("when") == "1 > 2":
            return "omitted"
        ended = {attempts(step, address) for address in addresses(step)}
        return "partial" if len(ended) > 1 else next(iter(ended), "succeeded")

    def fate(name):
        return known.get(name) or known.setdefault(name, status(steps[name]))

    expected = {name: fate(name) for name in steps}
    return None if any(halts) else expected


def checked_run(pick):
    document, acts, options = scenario(pick)
    run = Virtual(document, lambda *key: acts[key], **options)
    result = run.run()
    PlanValidator().validate_plan_result(result)
    replay(run)
    assert [it.fields["action"] for it in run.entries if it.kind == "action"] == PATHS[
        result.status
    ]
    assert "UNKNOWN_ERROR" not in codes(result.error)
    assert "problems" not in (result.error.context if result.error else ())
    check_outcome(result)
    check_journal(document, run, options["limits"])
    return run


def check_outcome(result):
    ended = {each.status for each in result.steps.values()}
    with_output = [name for name, each in result.steps.items() if each.status in HAS_OUTPUT]
    assert list(result.result_payload) == with_output
    if result.status == "failure":
        assert result.outputs == {}
        return
    assert (result.status == "success") == (ended <= {"succeeded", "omitted"})
    assert "cancelled" not in ended
    assert with_output or result.status == "success"
    assert result.outputs == {"first": result.result_payload.get("s0")}


def check_journal(document, run, limits):
    steps, results = {each["id"]: each for each in document["steps"]}, by_address(run.result)
    states, unanswered, halted = {}, {}, False
    for entry in run.entries:
        fields = entry.fields
        halted |= fields.get("machine") == "execution" and fields["to"] not in GOING_ON
        if fields.get("machine") != "step":
            continue
        address = fields["step"]
        step = steps[address.partition("[")[0]]
        if fields["to"] == "running" != fields["from"]:
            assert not halted
            assert fields["attempt"] <= step["retry"]["max_attempts"]
            assert all(states[name] in HAS_OUTPUT for name in needs(step))
            assert all(states[name] == results[name].status for name in step["after"])
            assert unanswered.pop(address, None) in (None, *step["retry"].get("codes", ()))
        if fields["transition"] == "interrupt_on_halt":
            assert step["action"] == "look"
        if fields.get("unanswered"):
            unanswered[address] = fields.get("error_code")
            assert results[address].unanswered
        states[address] = fields["to"]
        busy = [
            steps[name.partition("[")[0]]["action"]
            for name, state in states.items()
            if state in ("running", "stopping", "cancelling")
        ]
        children = busy.count("execute_plan")
        assert len(busy) - children <= document["max_parallel"]
        assert children <= limits.get("max_running", children)

    committed = set()
    for command in run.commands:
        if isinstance(command, Commit):
            committed |= {
                (e.fields.get("step"), e.fields.get("attempt"))
                for e in map(methodcaller("entry"), command.records)
            }
        elif isinstance(command, messages.StartAttempt):
            assert (command.address, command.attempt) in committed


def _varied_step(pick, name, earlier):
    """It may wait, loop, and catch the error of an earlier one."""
    step = pick(
        [
            {"sleep": {"ms": pick([0, 22, 22, "${{ 1 / 0 }}"])}},
            {"receive": {"signal": "never", "timeout_ms": 25}},
            *[{"action": pick(["work", "look"]), "timeout_ms": pick([20, 20, None])}] * 4,
        ]
    )
    if "action" in step:
        listed = pick([{}, {"codes": ["STEP_TIMEOUT"]}])
        step = step | {"retry": {"max_attempts": pick([1, 3]), **listed}}
    step |= pick([{}] * 3 + [{"for_each": [0] * 3, "max_parallel": pick([1, 3])}])
    loop = {"max": 2, "until": pick(["round > 0", "round > 2"]), "wait_ms": pick([0, 10])}
    step |= pick([{}] * 3 + [{"repeat": loop}])
    if earlier:
        taken = pick([{}, {"codes": ["FLAKY", "STEP_TIMEOUT"]}])
        step |= pick(
            [{}, {"after": [pick(earlier)]}, {"catches": {"step": pick(earlier), **taken}}]
        )
    return {"id": name, **step}


def checked_varied_run(pick):
    """Of a plan with waits, loops, a race, caught errors or a `finally`."""
    names = [f"s{number}" for number in range(pick([1, 2, 3, 4]))]
    steps = [
        _varied_step(pick, name, names[:number]) | {"on_failure": pick(["halt", "skip"])}
        for number, name in enumerate(names)
    ]
    steps += pick([[], [{"id": "race", "first_of": names[pick([0, -1]) :]}]])
    final = [_varied_step(pick, "f0", []), {"id": "f1", "sleep": {"ms": 5}}][: pick([0, 1, 2])]
    final += pick([[], [], [node("slow", "work"), node("slower", "work", after=["slow"])]])
    document = flow(
        *steps,
        timeout_ms=pick([5000, 5000, 45]),
        outputs={"n": pick([1] * 9 + ["${{ 1 / 0 }}"])},
        **{"finally": final} if final else {},
    )

    def act(address, attempt):
        return Act(takes_ms=8000) if address.startswith("slow") else pick(WILD)

    run = Virtual(document, act, cancel_ms=pick([None] * 8 + [3, 22]), noise=pick([None, 1]))
    return _checked(run)


def checked_limited_run(pick):
    """Likewise, with limits over all runs, approvals, a budget and durable handlers."""
    names = [f"s{number}" for number in range(pick([1, 2, 3, 4]))]
    steps = []
    for number, name in enumerate(names):
        step = _varied_step(pick, name, names[:number]) | {"on_failure": pick(["halt", "skip"])}
        if "action" in step:
            step |= pick([{}, {}, {"action": "buy"}, {"action": "agent"}])
            step |= pick([{}, {}, {"approval": True}, {"approval": {"timeout_ms": 2}}])
        steps.append(step)
    steps += pick([[], [{"id": "race", "first_of": names[pick([0, -1]) :]}]])
    document = flow(
        *steps,
        max_parallel=pick([1, 2, 16]),
        timeout_ms=pick([5000, 5000, 45]),
        **pick([{}, {"budget": 2}]),
        **pick([{}, {"finally": [_varied_step(pick, "f0", [])]}]),
    )
    options = {
        "cancel_ms": pick([None] * 8 + [1, 7, 22]),
        "halt_ms": pick([None] * 8 + [1, 7, 22]),
        "noise": pick([None, 1]),
        "permits": pick(range(8)),
    }
    return _checked(Virtual(document, lambda *_: pick(WILD), **options))


def _checked(run):
    result = run.run()
    PlanValidator().validate_plan_result(result)
    replay(run)
    assert "UNKNOWN_ERROR" not in codes(result.error)
    assert "problems" not in (result.error.context if result.error else ())
    went_well = set(fates(result).values()) <= {"succeeded", "omitted", "caught"}
    assert went_well or result.status != "success"
    return run


def outrunning(timeout_ms=999, **options):
    """A halt at 10 ms stops a step, which has its output at 14 ms without having heard of that."""
    acts = {"bad": Act(10, code="X"), "read": Act(14)}
    document = flow(node("bad", "work"), node("read", "look"), timeout_ms=timeout_ms)
    run = Virtual(document, lambda name, attempt: acts[name], **options)
    run.run()
    return run
