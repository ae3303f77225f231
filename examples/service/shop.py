"""The actions. A file stands in for the warehouse and the mail provider."""

import logging
import os
import time
from dataclasses import dataclass
from pathlib import Path

from planpact import Actions, StepContext

actions = Actions()
LOG = logging.getLogger("shop")
LEDGER = Path("ledger.txt")
LEDGER.touch()


def call_provider(line: str) -> None:
    LOG.info("calling: %s", line)
    time.sleep(0.1)  # The request is on its way.
    with LEDGER.open("a") as ledger:
        ledger.write(f"{line}, from process {os.getpid()}\n")
    time.sleep(0.1)  # So is the reply.


@dataclass
class Shipment:
    order: str


@actions.register("warehouse.ship", max_parallel=5)
def ship(payload: Shipment) -> str:
    """The warehouse sends a parcel each time that it is asked."""
    parcel = f"post-{payload.order}"
    call_provider(f"{payload.order} shipped as {parcel}")
    return parcel


@dataclass
class Mail:
    order: str
    parcel: str


@actions.register("mail.send", idempotent=True)
def send(payload: Mail, step: StepContext) -> None:
    """The provider sends one mail for each key."""
    if step.idempotency_key not in LEDGER.read_text():
        call_provider(f"{payload.order} mailed about {payload.parcel}, key {step.idempotency_key}")
