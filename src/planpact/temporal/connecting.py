"""Reaching a Temporal server, and the store that goes with it."""

import asyncio
import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.converter import DataConverter
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from planpact.exceptions import PlanpactError, UsageError
from planpact.executor import PlanExecutor, host_of
from planpact.stores.shared import SharedStore
from planpact.temporal.holding import Holding

Server = str | Client
PATIENCE = timedelta(seconds=5)


class TemporalUnreachable(PlanpactError):
    """The server cannot be reached, or refuses. A run that it has already taken is not harmed."""


def store_of(executor: PlanExecutor) -> SharedStore:
    if not isinstance(store := host_of(executor).store, SharedStore):
        executor.close()
        raise UsageError("Temporal needs a store that its clients and workers share")
    return store


@contextmanager
def explained(address: str) -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        raise TemporalUnreachable(
            f"Temporal at {address} failed: {error.message}; a run that it has taken is unharmed"
        ) from None


async def connected(server: Server, namespace: str | None, store: SharedStore) -> Client:
    """To an address, with the SDK's own settings for TLS and keys, such as TEMPORAL_API_KEY."""
    if isinstance(server, Client):
        if namespace not in (None, server.namespace):
            raise UsageError(f"the client's namespace is {server.namespace!r}, not {namespace!r}")
        client = server
    else:
        client = await _connect(server, namespace)
    config = client.config()
    codec = Holding(store, config["data_converter"].payload_codec)
    config["data_converter"] = dataclasses.replace(DataConverter.default, payload_codec=codec)
    return Client(**config)


async def _connect(address: str, namespace: str | None) -> Client:
    if not isinstance(address, str) or not address.strip() or not {*"@/?"}.isdisjoint(address):
        raise UsageError("the address of Temporal is HOST:PORT, such as localhost:7233")
    try:
        options = ClientConfig.load_client_connect_config()
        options["target_host"] = address
        options["namespace"] = name = namespace or options.get("namespace") or "default"
        client = await asyncio.wait_for(Client.connect(**options), PATIENCE.total_seconds())
    except TimeoutError:
        raise TemporalUnreachable(f"Temporal at {address} does not answer") from None
    except (RuntimeError, ValueError, OSError) as error:
        reason = "the connection was refused" if "ConnectionRefused" in str(error) else error
        raise TemporalUnreachable(f"Temporal at {address} cannot be reached: {reason}") from None
    with explained(address):
        try:
            request = DescribeNamespaceRequest(namespace=name)
            await client.workflow_service.describe_namespace(request, timeout=PATIENCE)
        except RPCError as error:
            if error.status is RPCStatusCode.NOT_FOUND:
                raise UsageError(f"Temporal at {address} has no namespace {name!r}") from None
            if error.status is not RPCStatusCode.PERMISSION_DENIED:  # A key may allow only work.
                raise
    return client
