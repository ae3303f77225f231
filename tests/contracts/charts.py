"""Statecharts for tests."""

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
