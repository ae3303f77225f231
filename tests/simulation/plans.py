"""Random plans. Each call has its own name in its payload, by which its effects are counted."""

from tests.building import flow, node


def random_plan(random, depth=0):
    pick, steps = random.choice, []
    for number in range(pick([1, 2, 3, 4, 5] if depth == 0 else [1, 2])):
        step = node(f"s{number}", pick([*["pay"] * 3, "send", "send", "note", "relay", "resend"]))
        name = f"${{{{ inputs.at }}}}/s{number}"
        if random.random() < 0.25:
            step["for_each"] = pick(["inputs.items", "inputs.items", "[]"])
            name += "[${{ item }}]"
        step["payload"] = {"name": name}
        if depth < 2 and random.random() < 0.18:
            inputs = {"at": name, "items": ["a", "b"]}
            step |= {
                "action": "execute_plan",
                "payload": {"plan": random_plan(random, depth + 1), "inputs": inputs},
            }
        elif step["action"] == "note" and random.random() < 0.5:
            step["undo"] = {"action": "unnote", "payload": {"name": name, "of": "${{ output }}"}}
        links = {each["id"]: pick("--da") for each in steps}
        step["depends_on"] = [other for other, link in links.items() if link == "d"]
        step["after"] = [other for other, link in links.items() if link == "a"]
        step["on_failure"] = pick(["halt", "skip"])
        step |= pick([{}] * 12 + [{"when": False}])
        step |= pick(
            [{}] * 6 + [{"approval": True}, {"approval": {"timeout_ms": 60, "message": name}}]
        )
        step |= pick([{}, {"timeout_ms": 300 if step["action"] == "execute_plan" else 50}])
        step |= pick([{}, {"retry": {"max_attempts": 3, "backoff_ms": pick([0, 20])}}])
        steps.append(step)
    return flow(
        *steps,
        **pick([{"max_parallel": 1}, {"max_parallel": 2}, {}]),
        timeout_ms=pick([2000, 2000, 2000, 80]),
        rollback=pick([True, False]),
        outputs={"n": pick([1] * 15 + ["${{ 1 / 0 }}"])},
        **pick([{}] * 4 + [{"budget": pick([1, 2, 4])}]),
    )


SIGNALS = "go", "stop"
FINAL = "/f"
"""In the name of each call that is in or under a `finally`."""
_ACTIONS = *["pay"] * 3, "send", "send", "note", "relay", "resend"
_CODES = "BROKEN", "STEP_TIMEOUT", "APPROVAL_REJECTED", "SIGNAL_TIMEOUT", "CHILD_FAILED"
_CODES += "STEP_FAILED", "REPEAT_EXHAUSTED", "NONE_SUCCEEDED", "EXPRESSION_ERROR"


def varied_plan(random, depth=0):
    """It may also wait, loop, race, catch errors, have durable handlers and a `finally`."""
    pick = random.choice
    steps = _steps(random, depth, "s", pick([1, 2, 3, 3, 4, 5] if depth == 0 else [1, 2, 3]))
    final = _steps(random, depth + 1, FINAL[1:], pick([0, 0, 0, 1, 2]), steps)
    return flow(
        *steps,
        **pick([{"max_parallel": 1}, {"max_parallel": 2}, {}]),
        timeout_ms=pick([2000, 2000, 2000, 80]),
        rollback=pick([True, False]),
        outputs={"n": pick([1] * 15 + ["${{ 1 / 0 }}"])},
        **pick([{}] * 4 + [{"budget": pick([1, 2, 4])}]),
        **{"finally": final} if final else {},
    )


def _steps(random, depth, letter, count, before=()):
    """Those of a `finally` have the others `before` them."""
    pick, steps, rivals = random.choice, [], set()
    for number in range(count):
        step, earlier = {"id": f"{letter}{number}"}, [each["id"] for each in steps]
        if (free := sorted({*earlier} - rivals)) and random.random() < 0.25:
            step["first_of"] = random.sample(free, min(len(free), pick([1, 2, 2, 3])))
            rivals |= {*step["first_of"]}
            earlier = [each for each in earlier if each < min(rivals)]  # Or it would be a circle.
        else:
            step |= _work(random, depth, step["id"], is_final=bool(before))
            if earlier and random.random() < 0.3:
                codes = pick([{}, {"codes": random.sample(_CODES, pick([1, 6]))}])
                step["catches"] = {"step": (caught := pick(earlier)), **codes}
                earlier.remove(caught)
        links = {each: pick("----da") for each in [*(it["id"] for it in before), *earlier]}
        step["depends_on"] = [other for other, link in links.items() if link == "d"]
        step["after"] = [other for other, link in links.items() if link == "a"]
        step |= {} if before else {"on_failure": pick(["halt", "skip"])}
        steps.append(step | pick([{}] * 12 + [{"when": False}]))
    return steps


def _work(random, depth, step_id, *, is_final):
    pick, step, name = random.choice, {}, f"${{{{ inputs.at }}}}/{step_id}"
    if random.random() < 0.2:
        step["for_each"] = pick(["inputs.items"] * 4 + ["[]"])
        step |= pick([{}, {"max_parallel": 1}, {"max_parallel": 2}])
        name += "[${{ item }}]"
    if random.random() < 0.2:
        until = pick([{}, {"until": "round >= 1"}, {"until": "round >= 1"}, {"until": "1 > 2"}])
        wait = pick([{}, {"wait_ms": 30}, {"wait_ms": "${{ 400 / (1 - round) }}"}])
        step["repeat"] = {"max": pick([1, 2, 3]), "collect": pick([True, False]), **until, **wait}
        name += "#${{ round }}"
    kind = pick(["action"] * 5 + ["sleep", "receive", "durable", "durable", "child", "child"])
    if kind in ("sleep", "receive"):
        return step | _wait(random, kind)
    whens = [0, 0, "${{ inputs.when }}", "${{ now }}", "${{ run.id }}"]
    when = pick(whens * 4 + ["${{ 1 / 0 }}"])
    payload = {"name": name, "when": when, **({"of": "${{ run.status }}"} if is_final else {})}
    if kind == "child" and depth < 2 - ("for_each" in step or "repeat" in step):
        step |= _child(varied_plan(random, depth + 1), name, when)
    elif kind == "durable":
        step |= {"action": "flow", "payload": payload | {"script": _script(random, 0)}}
    else:
        step |= {"action": pick(_ACTIONS), "payload": payload}
    if step["action"] == "note" and not is_final and random.random() < 0.5:
        step["undo"] = {"action": "unnote", "payload": {"name": name, "of": "${{ output }}"}}
    return step | _options(random, step["action"])


def _child(plan, name, when):
    inputs = {"at": name, "items": ["a", "b"], "when": when}
    return {"action": "execute_plan", "payload": {"plan": plan, "inputs": inputs}}


def _wait(random, kind):
    pick = random.choice
    if kind == "sleep":
        until = {"until": "${{ format_time(now + 40) }}"}
        return {"sleep": pick([{"ms": 0}, {"ms": 15}, {"ms": 200}, {"ms": 2500}, until])}
    timeout = pick([{}, {"timeout_ms": 20}, {"timeout_ms": 300}])
    schema = pick([{}, {"schema": {"type": "integer"}}])
    return {"receive": {"signal": pick(SIGNALS), **timeout, **schema}}


def _options(random, action):
    pick, is_parent = random.choice, action in ("execute_plan", "flow")
    approvals = [True, {"timeout_ms": 60}, {"editable": not is_parent}]
    return {
        **pick([{}] * 9 + [{"approval": each} for each in approvals]),
        **pick([{}, {"timeout_ms": pick([300, 40]) if is_parent else 50}]),
        **pick([{}, {"retry": {"max_attempts": 3, "backoff_ms": pick([0, 20])}}]),
    }


def _script(random, depth):
    """What a durable handler does: `handlers.py` reads it."""
    pick = random.choice
    if depth == 0 or (depth == 1 and random.random() < 0.4):
        way = pick(["each", "each", "all", "first", "nested"])
        return {"way": way, "parts": [_script(random, depth + 1) for _ in range(pick([1, 2, 3]))]}
    kind = pick(["action"] * 6 + ["sleep", "receive", "child"])
    if kind == "sleep":
        asked = {"sleep": {"ms": pick([0, 15, 200])}}
    elif kind == "receive":
        asked = _wait(random, kind)
    else:
        action = "execute_plan" if kind == "child" else pick(_ACTIONS)
        asked = {"action": action, **_options(random, action)}
    return {"way": "ask", "asked": asked, "forgives": pick([True, False])}
