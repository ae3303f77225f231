"""A shop's step types. Files in the current folder stand in for its bank and its mail."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

from planpact import Actions, StepContext, StepError

LEDGER, OUTBOX, MAIL_IS_MENDED = Path("ledger.txt"), Path("outbox.txt"), Path("mail-is-mended")
BOUNCING = "A7", "A31"

actions = Actions()


@dataclass
class Order:
    id: str
    total: int


@dataclass
class Refund:
    order: str
    amount: int


@dataclass
class Email:
    order: str
    text: str


def lines_of(file: Path) -> list[str]:
    return file.read_text().splitlines() if file.exists() else []


def _append(file: Path, line: str) -> None:
    with file.open("a") as stream:
        stream.write(f"{line}\n")


@actions.register("shop.orders", idempotent=True, undo=False)
async def orders(payload: dict[str, str]) -> list[Order]:
    """The orders that are due a refund. Every eighth is large."""
    return [Order(f"A{n}", 250 if n % 8 == 0 else 20 + n) for n in range(1, 41)]


@actions.register("shop.refund")
def refund(payload: Refund, step: StepContext) -> Refund:
    """Pays money back. This bank would pay twice if it were asked twice."""
    _append(LEDGER, f"{payload.order} {payload.amount}")
    if payload.order == os.environ.get("CRASH_AT"):  # The worst moment: paid, and not recorded.
        os.kill(os.getpid(), signal.SIGKILL)
    return payload


@actions.register("shop.email")
def email(payload: Email) -> None:
    """Tells a customer."""
    if payload.order in BOUNCING and not MAIL_IS_MENDED.exists():
        raise StepError("MAILBOX_FULL", f"the mail about {payload.order} bounced")
    _append(OUTBOX, payload.order)
