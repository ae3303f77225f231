"""Plans of `count` calls of one action."""


def _plan(steps):
    return {"version": 2, "name": "bench", "steps": steps, "timeout_ms": 3_600_000}


def chain(count, action):
    steps = [{"id": f"s{n}", "action": action, "depends_on": [f"s{n - 1}"]} for n in range(count)]
    return _plan([{"id": "s0", "action": action}, *steps[1:]])


def reading_chain(count, action):
    steps = [
        {"id": f"s{n}", "action": action, "payload": {"n": f"${{{{ steps.s{n - 1}.output }}}}"}}
        for n in range(count)
    ]
    return _plan([{"id": "s0", "action": action}, *steps[1:]])


def fan_out(count, action):
    return _plan([{"id": f"s{n}", "action": action} for n in range(count)])


def for_each(count, action):
    step = {"id": "each", "action": action, "for_each": f"range({count})"}
    return _plan([{**step, "payload": {"n": "${{ item }}"}}])
