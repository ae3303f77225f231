"""The hosts that a plan may reach."""

import re
from collections.abc import Iterable
from ipaddress import IPv6Address, ip_address
from typing import NamedTuple

from planpact import UsageError

_ENTRY = re.compile(r"(?P<below>\*\.)?(?:\[(?P<v6>.+)\]|(?P<host>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*(?P<last>[a-z0-9_-]{1,63})")
# A resolver reads a name that ends so, such as 127.1 or 0x7f000001, as an address.
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
PORTS = range(1, 2**16)


def canonical(host: str) -> str:
    """The one spelling of an address or of an ASCII name. Raises ValueError for anything else."""
    name = host.lower().removesuffix(".")
    if (found := _NAME.fullmatch(name)) and not _NUMBER.fullmatch(found["last"]):
        return name
    return ip_address(host).compressed


class _Entry(NamedTuple):
    host: str
    port: int | None
    below: bool

    def covers(self, host: str, port: int) -> bool:
        if self.below:
            # The zone of an IPv6 address may end like a name.
            return self.port in (None, port) and host.endswith(f".{self.host}") and ":" not in host
        return self.port in (None, port) and host == self.host


class AllowList:
    def __init__(self, entries: Iterable[str]) -> None:
        if isinstance(entries, str) or not isinstance(entries, Iterable):
            raise UsageError("allow_hosts is a list of hosts, even for one")
        self.given = list(entries)
        self._entries = [_entry(each) for each in self.given]

    def allows(self, host: str, port: int) -> bool:
        """`host` is canonical."""
        return any(each.covers(host, port) for each in self._entries)

    def __str__(self) -> str:
        return ", ".join(self.given) or "none"


def _entry(text: str) -> _Entry:
    try:
        return _parse(text)
    except (TypeError, ValueError):
        forms = "example.com, example.com:8443, *.example.com, 127.0.0.1 or [::1]:8080"
        raise UsageError(f"{text!r} is not a host to allow; write one as {forms}") from None


def _parse(text: str) -> _Entry:
    found = _ENTRY.fullmatch(text)
    if found is None:
        return _Entry(IPv6Address(text).compressed, None, below=False)
    port = int(found["port"]) if found["port"] else None
    host = IPv6Address(found["v6"]).compressed if found["v6"] else canonical(_ascii(found["host"]))
    is_address = ":" in host or host.rpartition(".")[2].isdigit()
    if (found["below"] and is_address) or (port is not None and port not in PORTS):
        raise ValueError(text)
    return _Entry(host, port, below=bool(found["below"]))


def _ascii(name: str) -> str:
    if name.isascii():
        return name
    # As the client encodes it. Python's own codec is an older IDNA, in which ß is ss.
    import idna

    return idna.encode(name.lower()).decode()
