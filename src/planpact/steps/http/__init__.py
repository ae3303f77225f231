"""The `http.request` action: one request to an allowed host."""

import asyncio
import os
import ssl
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from planpact import Actions, StepContext, UsageError
from planpact.forking import reset_in_child
from planpact.steps.http._documents import PAYLOAD_SCHEMA, SAFE_METHODS, Output, Payload, Settings
from planpact.steps.http._hosts import AllowList

__all__ = ["http_actions"]

_ONLY_READS = {"properties": {"method": {"enum": list(SAFE_METHODS)}}}


def http_actions(
    *,
    allow_hosts: Iterable[str] = (),
    max_body_bytes: int = 2 * 2**20,
    max_request_bytes: int = 8 * 2**20,
    max_redirects: int = 5,
    connect_timeout_ms: int = 10_000,
    max_retry_after_ms: int = 86_400_000,
    ca_bundle: str | os.PathLike[str] | None = None,
) -> Actions:
    """`http.request`, for the hosts in `allow_hosts`: `name`, `name:port`, `*.name` or an address.

    `max_body_bytes` bounds a reply's body once it is decompressed, and `max_request_bytes` a
    request's. `ca_bundle` is a PEM file of the authorities to trust in place of the system's.
    """
    if find_spec("httpx2") is None:
        raise UsageError("http.request needs an extra: pip install 'planpact[http]'")
    settings = Settings(
        hosts=AllowList(allow_hosts),
        max_body_bytes=max_body_bytes,
        max_request_bytes=max_request_bytes,
        max_redirects=max_redirects,
        connect_timeout_ms=connect_timeout_ms,
        max_retry_after_ms=max_retry_after_ms,
    )
    client = _LazyClient(settings, None if ca_bundle is None else _tls_context(ca_bundle))
    actions = Actions()

    @actions.register(
        "http.request",
        payload_schema=PAYLOAD_SCHEMA,
        read_only_if=_ONLY_READS,
        allow_list=settings.hosts.given,
        why_refused=_why_refused,
    )
    async def request(payload: Payload, step: StepContext) -> Output:
        """Sends an HTTP request to an allowed host, and gives the reply."""
        send = client.send or await asyncio.to_thread(client.load)
        return await send(payload, step)

    return actions


def _why_refused(payload: Mapping[str, Any], entries: Sequence[str]) -> str | None:
    from planpact.steps.http._request import origin_of

    if (origin := origin_of(payload.get("url"))) is None:
        return None if entries else "no host is allowed (--allow-host)"
    if (hosts := AllowList(entries)).allows(origin.host, origin.port):
        return None
    return f"{origin.host}, port {origin.port}, is not allowed (--allow-host); allowed: {hosts}"


_Send = Callable[[Payload, StepContext], Awaitable[Output]]


class _LazyClient:
    """The library and the system's authorities are slow to load, and most runs need neither."""

    def __init__(self, settings: Settings, tls: ssl.SSLContext | None) -> None:
        self.send: _Send | None = None
        self._settings, self._tls = settings, tls
        self._lock = threading.Lock()
        reset_in_child(self, lambda it: setattr(it, "_lock", threading.Lock()))

    def load(self) -> _Send:
        from planpact.steps.http._exchange import Exchange

        with self._lock:
            if self.send is None:
                tls = self._tls or _tls_context(None)
                self.send = lambda payload, step: Exchange(self._settings, tls, payload, step).run()
            return self.send


def _tls_context(ca_bundle: str | os.PathLike[str] | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca_bundle is None:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(ca_bundle)
        except (OSError, TypeError, ValueError) as error:
            message = f"ca_bundle {str(ca_bundle)!r} is not a PEM file of certificates: {error}"
            raise UsageError(message) from None
    # The client sets this anew for each connection, and OpenSSL does not allow a context to change
    # while another thread connects with it.
    context.set_alpn_protocols(["http/1.1"])
    vars(context)["set_alpn_protocols"] = lambda _: None
    return context
