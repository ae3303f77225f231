from dataclasses import dataclass
from typing import Literal

import pytest

from planpact import PlanExecutor, StepError


@dataclass
class Lookup:
    order_id: str


@dataclass
class Order:
    id: str
    total: float
    refundable: bool


@dataclass
class Refund:
    order_id: str
    amount: float
    speed: Literal["slow", "fast"] = "slow"

    def __post_init__(self):
        if self.amount < 0:
            raise ValueError("an amount cannot be negative")


@pytest.fixture
def shop(actions, calls):
    """An executor with two typed actions, beside the untyped ones."""

    @actions.register("shop.order", idempotent=True)
    async def order(payload: Lookup) -> Order:
        calls.append(payload)
        return Order(payload.order_id, 10 * len(payload.order_id), payload.order_id != "kept")

    @actions.register("shop.refund")
    def refund(payload: Refund) -> dict[str, float]:
        calls.append(payload)
        if payload.order_id == "declined":
            raise StepError("CARD_DECLINED", "the bank said no")
        return {"refunded": payload.amount}

    with PlanExecutor(actions=actions) as executor:
        yield executor
