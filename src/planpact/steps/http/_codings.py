"""A reply's bytes, with its `Content-Encoding` undone.

The client's own decoders are not used. They bound no layer of a stack, and take a deflate stream
that was cut short for a whole one.
"""

import asyncio
import gzip
import io
import zlib
from contextlib import aclosing

from httpx2 import DecodingError, Headers, Response

# Servers also put a charset or a transfer encoding in the header. Neither changes the bytes.
_NO_CODING = ("", "identity", "none", "binary", "7bit", "8bit", "utf-8", "utf8")
_MAX_LAYERS = 5
_FRAMING_BYTES = 2**17


def codings_of(headers: Headers) -> list[str]:
    """In the order in which they were applied."""
    named = (each.lower() for each in headers.get_list("content-encoding", split_commas=True))
    return [each for each in named if each not in _NO_CODING]


async def read(reply: Response, most_bytes: int) -> bytes | None:
    """The body, or its start if it is longer than `most_bytes`: then one byte more than that.

    None says that it is too long even while it is compressed.
    """
    codings = codings_of(reply.headers)
    # What does not compress grows a little.
    most_packed = most_bytes + (most_bytes // 8 + _FRAMING_BYTES if codings else 0)
    data = bytearray()
    async with aclosing(reply.aiter_raw()) as chunks:
        async for chunk in chunks:
            data += chunk[: most_packed + 1 - len(data)]
            if len(data) > most_packed:
                break
    if not (codings and data):
        return bytes(data)
    return await asyncio.to_thread(_unpacked, bytes(data), codings, most_bytes, most_packed)


def _unpacked(data: bytes, codings: list[str], most_bytes: int, most_packed: int) -> bytes | None:
    if len(codings) > _MAX_LAYERS:
        raise DecodingError(f"it is compressed {len(codings)} times; the limit is {_MAX_LAYERS}")
    for depth, coding in reversed(list(enumerate(codings))):
        if coding not in _DECODERS:
            raise DecodingError(f"its Content-Encoding is {coding!r}, not gzip or deflate")
        is_cut, size = len(data) > most_packed, (most_packed if depth else most_bytes) + 1
        try:
            data = _DECODERS[coding](data, size)
        except (OSError, EOFError, zlib.error) as error:
            if is_cut:
                return None
            raise DecodingError(f"its {coding} data is damaged: {error}") from None
        if is_cut and len(data) < size:
            return None
    return data


def _gunzipped(data: bytes, size: int) -> bytes:
    unpacked = bytearray()
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        # One read would reserve the whole of a generous limit.
        while part := file.read(min(size - len(unpacked), 2**20)):
            unpacked += part
    return bytes(unpacked)


def _inflated(data: bytes, size: int) -> bytes:
    """Servers send it with zlib's header, as the standard says, or without."""
    has_header = data[:1] in b"\x08\x18\x28\x38\x48\x58\x68\x78"
    stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    unpacked = stream.decompress(data, size)
    if len(unpacked) < size and (stream.unused_data or not stream.eof):
        raise EOFError("more follows its end" if stream.eof else "it ends too soon")
    return unpacked


_DECODERS = {"gzip": _gunzipped, "x-gzip": _gunzipped, "deflate": _inflated}
