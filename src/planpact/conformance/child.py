"""The main loop of the process in which an executor is probed."""

import asyncio
import json
import os
import socket
from typing import NoReturn

from planpact.actions.outcomes import describe
from planpact.conformance.notes import Note, one_line
from planpact.conformance.probes import PROBES
from planpact.conformance.target import load
from planpact.conformance.trial import perform
from planpact.exceptions import UsageError


def serve(descriptor: int, target: str) -> NoReturn:
    """Performs each probe that is named on the socket. It never returns."""
    os.set_inheritable(descriptor, False)
    channel = socket.socket(fileno=descriptor)

    def tell(note: Note) -> None:
        channel.sendall(json.dumps(note).encode() + b"\n")

    probes = {probe.name: probe for probe in PROBES}
    try:
        factory = load(target)
        # One loop for them all, as in a host: an executor may keep things that are bound to it.
        loop = asyncio.new_event_loop()
        tell(Note("done"))
        for line in channel.makefile():
            loop.run_until_complete(perform(probes[line.strip()], factory, tell))
            tell(Note("done"))
    except UsageError as error:
        tell(Note("lost", text=one_line(str(error))))
    except BaseException as error:
        tell(Note("lost", text=one_line(f"its event loop ended with {describe(error)}")))
    finally:
        os._exit(1)  # An ordinary exit would wait for the executor's threads.
