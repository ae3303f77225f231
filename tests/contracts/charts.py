"""Statecharts for tests: the order of the manual, and whole charts drawn at random."""

import copy

from hypothesis import strategies as st

_CENTS = {
    "type": "object",
    "required": ["cents"],
    "properties": {"cents": {"type": "integer", "minimum": 1}},
}
_AMOUNT = {"type": "integer", "minimum": 0, "default": 0}
ORDER = {
    "name": "order",
    "initial": "placed",
    "context": {"captured": _AMOUNT, "refunded": _AMOUNT},
    "states": {
        "placed": {"after": {"ms": 1_800_000, "send": "expire"}},
        "open": {
            "parallel": True,
            "entry": ["notify"],
            "states": {
                "money": {"states": {"paid": {}}},
                "goods": {"states": {"packing": {}, "sent": {"final": True}}},
            },
        },
        "closed": {"outcome": "failure"},
    },
    "events": {
        "pay": {"payload": _CENTS},
        "refund": {
            "payload": _CENTS,
            "derived": {"over": "context.refunded + payload.cents > context.captured"},
        },
        **dict.fromkeys(["expire", "packed", "cancel"]),
    },
    "effects": {"notify": "Tell the customer."},
    "transitions": [
        {
            "id": "pay",
            "from": "placed",
            "on": "pay",
            "assign": {"captured": "payload.cents"},
            "to": "open",
        },
        {
            "id": "refund",
            "from": "paid",
            "on": "refund",
            "when": "not over",
            "assign": {"refunded": "context.refunded + payload.cents"},
        },
        {"id": "packed", "from": "packing", "on": "packed", "to": "sent"},
        {"id": "expire", "from": "placed", "on": "expire", "to": "closed"},
        {"id": "cancel", "from": "*", "on": "cancel", "to": "closed"},
    ],
    "refused": [
        {"in": "paid", "on": "refund", "when": "over", "because": "That is more than was paid."}
    ],
    "invariants": [{"id": "never_overpaid", "holds": "context.refunded <= context.captured"}],
}

EFFECTS = list("abcdef")
_SMALL = {"type": "integer", "minimum": 0, "maximum": 4}
EVENTS = {
    "go": {
        "facts": {"ok": "boolean", "kind": ["x", "y"]},
        "derived": {"fine": "ok or kind == 'x'"},
    },
    "add": {
        "payload": {"type": "object", "required": ["n"], "properties": {"n": _SMALL}},
        "derived": {
            "over": "context.total + payload.n > context.limit",
            "size": "'large' if over else 'small' if payload.n < 2 else 'medium'",
        },
    },
    "put": {"payload": _SMALL},
    "ping": None,
    "pong": {"derived": {"high": "context.total > 2"}},
    "tick": None,
    "reset": None,
    "quit": None,
}
_CONDITIONS = {
    None: ["n < 2", "n == fuel", "context.flag", "context.total > 1", "len(context.log) < 2"],
    "go": ["ok", "kind == 'y'", "fine"],
    "add": ["over", "size == 'small'", "payload.n > context.total"],
    "put": ["payload > 1", "payload in context.log"],
    "pong": ["high"],
}
_ASSIGNMENTS = {
    None: [
        {"total": "context.total + 1"},
        {"total": "0", "flag": "context.total > 0"},
        {"flag": "not context.flag"},
        {"total": "n"},
        {"log": "(context.log + [context.total])[-3:]"},
    ],
    "go": [{"flag": "fine"}],
    "add": [{"total": "context.total + payload.n"}, {"total": "8 // payload.n"}],
    "put": [{"total": "payload - 1"}, {"log": "[payload]"}],
    "pong": [{"flag": "high"}],
}
_UPDATES = {None: ["n + 1 if n < 2 else 0", "2 - n"], "go": ["1 if ok else n"]}
_UPDATES |= {"add": ["2 if over else 0"], "pong": ["1 if high else 2"]}


class _Drawing:
    """The rules of one state for one event are exclusive, and each list of targets is legal.

    Most of what a machine does by itself uses up `fuel`, so that most macrosteps come to rest.
    """

    def __init__(self, random):
        self.random = random
        self.parents, self.entries = {}, {}
        self.transitions, self.refused, self.ignored = [], [], []

    def chance(self, percent):
        return self.random.randrange(100) < percent

    def state(self, parent, entry):
        name = f"s{len(self.entries)}"
        self.parents[name], self.entries[name] = parent, entry
        if parent:
            self.entries[parent].setdefault("states", {})[name] = entry
        return name

    def tree(self, parent, depth, is_region=False):
        name = self.state(parent, entry := {})
        if len(self.entries) > 16 or not self.chance(90 if is_region else 97 - 35 * depth):
            return
        if self.chance(30 if is_region else 60):
            entry["parallel"] = True
        for _ in range(self.random.randint(1 + ("parallel" in entry), 2)):
            self.tree(name, depth + 1, "parallel" in entry)
        if "parallel" not in entry and self.chance(75):
            self.state(name, {"final": True})
        while self.chance(40) and len(self.entries) < 24:
            self.state(name, {"history": self.random.choice(["shallow", "deep"])})

    def line(self, name):
        return [name, *self.line(self.parents[name])] if name else []

    def inside(self, outer):
        return [name for name in self.entries if outer is None or outer in self.line(name)[1:]]

    def having(self, key, names):
        return [name for name in names if key in self.entries[name]]

    def real(self):
        return [name for name, entry in self.entries.items() if "history" not in entry]

    def targets(self, options, within=None):
        """One of the options, and perhaps a state of another region inside `within`."""
        chosen = [self.random.choice(options)]
        line = self.line(chosen[0])["history" in self.entries[chosen[0]] :]
        for outer in [each for each in line[1:] if "parallel" in self.entries[each]]:
            is_within = within is None or within in self.line(outer)
            if is_within and self.chance(40):
                regions = [it for it in self.entries[outer]["states"] if it in self.real()]
                region = self.random.choice([it for it in regions if it not in line])
                chosen.append(self.random.choice([region, *self.inside(region)]))
        return chosen

    def pick(self, table, event):
        own = table.get(event or "")
        return self.random.choice(own if own and self.chance(65) else table[None])

    def is_active(self):
        return f"'{self.random.choice(self.real())}' in active"

    def condition(self, event):
        def atom():
            return self.is_active() if self.chance(20) else self.pick(_CONDITIONS, event)

        joined = self.random.choice(["and", "or", "and not"])
        return f"{atom()} {joined} {atom()}" if self.chance(25) else atom()

    def action(self, event=None):
        action = {"do": self.random.sample(EFFECTS, self.random.randint(0, 2))}
        if self.chance(25):
            count = f"1 if {self.is_active()} else 0"
            action["set"] = {"n": count if self.chance(30) else self.pick(_UPDATES, event)}
        if self.chance(40 if event in ("add", "put") else 20):
            flag = {"flag": self.is_active()}
            action["assign"] = flag if self.chance(20) else self.pick(_ASSIGNMENTS, event)
        if self.chance(15):
            action["raise"] = self.random.sample(["ping", "pong"], self.random.randint(1, 2))
        return action

    def furnish(self, name):
        entry, inside = self.entries[name], self.inside(name)
        if "history" in entry:
            parent = self.parents[name]
            options = [it for it in self.inside(parent) if it in self.real()]
            entry |= {"default": self.targets(options, parent)} if self.chance(50) else {}
            return
        if inside and "parallel" not in entry and self.chance(35):
            entry["initial"] = self.targets(inside, name)
        for part in ["entry"] if "outcome" in entry else ["entry", "exit"]:
            if self.chance(50):
                entry[part] = [self.action() for _ in range(self.random.randint(1, 2))]
        if "outcome" not in entry and self.chance(20):
            entry["after"] = [
                {
                    "ms": self.random.choice([5, 10, 30]),
                    "send": self.random.choice(["tick", "pong"]),
                }
                for _ in range(self.random.randint(1, 2))
            ]

    def transition(self, sources, event, guard):
        trigger = {event: True} if event in ("always", "on_done") else {"on": event}
        made = {"id": f"t{len(self.transitions)}", "from": sources, **trigger}
        made |= self.action(event)
        if event == "always" or (event in ("on_done", "ping", "pong") and self.chance(97)):
            less = "fuel - 1 if fuel > 0 else 0" if self.chance(90) else "fuel - 1"
            guard = f"fuel > 0 and ({guard})" if guard else "fuel > 0"
            made["set"] = {**made.get("set", {}), "fuel": less}
        elif event in ("go", "add", "put") and self.chance(60):
            made["set"] = {**made.get("set", {}), "fuel": 3}
        if self.chance(80):
            source = self.random.choice(self.real() if sources == "*" else sources)
            near = self.inside(self.parents[source])
            kinds = [near, *[self.inside(source)] * 3, *[self.having("final", near)] * 2]
            kinds += [self.having("history", self.entries), list(self.entries)]
            options = self.random.choice([each for each in kinds if each])
            lasting = [it for it in options if "outcome" not in self.entries[it]]
            made["to"] = self.targets(options if self.chance(25) else lasting)
            made["internal"] = self.chance(60)
        self.transitions.append(made | ({"when": guard} if guard else {}))

    def rules(self, sources, event):
        is_sent = event in EVENTS
        if is_sent and self.chance(10):
            self.ignored.append({"in": sources, "on": event})
            return
        first, second = (f"({self.condition(event)})" for _ in range(2))
        splits = [[None], [None], [first], [first, f"not {first}"]]
        splits.append([first, f"not {first} and {second}", f"not {first} and not {second}"])
        for guard in self.random.choice(splits):
            if is_sent and guard and self.chance(5 if event in ("ping", "pong") else 20):
                self.refused.append({"in": sources, "on": event, "when": guard})
            else:
                self.transition(sources, event, guard)

    def chart(self):
        for _ in range(self.random.randint(1, 3)):
            self.tree(None, 0)
        starts = [name for name in self.entries if self.chance(30)]
        initial = self.targets(starts) if starts and self.chance(30) else "s0"
        end = self.state(None, {"outcome": self.random.choice(["success", "failure"])})
        for name in self.entries:
            self.furnish(name)
        rates = {"go": 50, "add": 40, "put": 25, "ping": 25, "pong": 25, "tick": 25, "always": 12}
        for event, rate in {**rates, "on_done": 90}.items():
            able = self.having("states", self.entries) if event == "on_done" else self.real()[:-1]
            states = [name for name in able if self.chance(rate)]
            self.random.shuffle(states)
            while states:
                count = 2 if self.chance(20) else 1
                self.rules(states[:count], event)
                states = states[count:]
        self.rules("*", "reset")
        self.transitions.append({"id": "quit", "from": "*", "on": "quit", "to": end})
        self.ignored += [{"in": end, "on": "go"}] * self.chance(50)
        limit = {"type": "integer", "minimum": 2} | ({"default": 4} if self.chance(50) else {})
        leaf = self.random.choice([it for it in self.real() if "states" not in self.entries[it]])
        claims = [
            "context.total < context.limit",
            f"state != '{leaf}' or context.total != 3",
            f"not ({self.is_active()} and context.flag and context.total > 2)",
        ]
        return {
            "name": "random",
            "initial": initial,
            **({"unhandled": "ignore"} if self.chance(30) else {}),
            "counters": {"n": {"max": 2}, "fuel": {"max": 3, "initial": 2}},
            "context": {
                "total": {"type": "integer", "minimum": 0, "maximum": 4, "default": 0},
                "limit": limit,
                "flag": {"type": "boolean", "default": False},
                "log": {"type": "array", "items": {"type": "integer"}, "default": []},
            },
            "states": {name: it for name, it in self.entries.items() if not self.parents[name]},
            "events": EVENTS,
            "effects": dict.fromkeys(EFFECTS),
            "transitions": self.transitions,
            "refused": self.refused,
            "ignored": self.ignored,
            "invariants": [
                {"id": f"i{n}", "holds": it} for n, it in enumerate(self.random.sample(claims, 2))
            ],
        }


def draw_chart(random):
    return _Drawing(random).chart()


def revised(chart, random):
    """A later version with the same states: other histories, fewer timers, and one more name."""
    chart = copy.deepcopy(chart)
    chart["context"][f"more{len(chart['context'])}"] = {"type": "string", "default": ""}
    entries = list(chart["states"].values())
    for entry in entries:
        entries += entry.get("states", {}).values()
        if "history" in entry:
            entry["history"] = random.choice(["shallow", "deep"])
        if "after" in entry:
            entry["after"] = [{"ms": 7, "send": random.choice(["tick", "pong"])}]
    return chart


def draw_event(random):
    """Its name, its given facts and its payload. It is never `quit`, which ends any chart."""
    name = random.choice([*list(EVENTS)[:-1], "go", "go", "add", "add"])
    facts = {"ok": random.random() < 0.5, "kind": random.choice("xy")} if name == "go" else {}
    number = random.randint(0, 4)
    return name, facts, {"add": {"n": number}, "put": number}.get(name)


def charts():
    """Whole statecharts with every feature. Their guards are exclusive; they need not pass check.

    A chart takes hundreds of choices. Hypothesis would make most of them the least one, and so draw
    charts in which little happens; so it draws a seed.
    """
    return st.randoms(use_true_random=True).map(draw_chart)
