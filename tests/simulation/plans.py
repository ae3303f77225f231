"""Random plans. Each call has its own name in its payload, by which its effects are counted."""

from tests.building import flow, node


def random_plan(random, depth=0):
    pick, steps = random.choice, []
    for number in range(pick([1, 2, 3, 4, 5] if depth == 0 else [1, 2])):
        step = node(f"s{number}", pick(["pay", "pay", "pay", "send", "send", "note"]))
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
