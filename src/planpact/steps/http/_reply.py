"""What a reply means: the step's output, or the code of its error and the wait that it asks for."""

import json
import math
import re
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from httpx2 import Headers, Response

from planpact.documents.values import MAX_DEPTH, NotJson, Snapshot
from planpact.steps.http._documents import Output
from planpact.steps.http._masking import Masking
from planpact.steps.http._text import decoded, is_json

_EXCERPT_CHARACTERS = 4000
# Read past the cut until secrets are masked, so that one which lies across it is still whole.
_SPARE_CHARACTERS = 2**14
EXCERPT_BYTES = 4 * (_EXCERPT_CHARACTERS + _SPARE_CHARACTERS)


def output(url: str, reply: Response, data: bytes, masking: Masking) -> Output:
    result: Output = {
        "status": reply.status_code,
        "url": masking.text(url),
        "headers": {name: masking.text(value) for name, value in _fields(reply.headers).items()},
        "body": "",
    }
    content_type = _content_type(reply.headers)
    text, needs_bytes, fault = decoded(content_type, data)
    if needs_bytes:
        # Nothing could mask a secret once it was in base64.
        readings = data.decode(errors="replace"), text or ""
        if not any(masking.holds_secret(_plainly_escaped(each, masking)) for each in readings):
            result["body_base64"] = b64encode(data).decode()
        elif text is None:
            text = readings[0]
    result["body"] = text = masking.encoded(_plainly_escaped(text or "", masking))
    if not (text and is_json(content_type)):
        return result
    if fault:
        result["json_error"] = fault
        return result
    try:
        result["json"] = Snapshot(json.loads(text), max_depth=MAX_DEPTH - 1).value
    except NotJson as error:
        result["json_error"] = f"{error.path}: {error.reason}" if error.path else error.reason
    except RecursionError:
        result["json_error"] = f"nested more than {MAX_DEPTH} levels deep"
    except ValueError as error:
        result["json_error"] = f"not valid JSON: {error}"
    return result


def excerpt(headers: Headers, data: bytes, masking: Masking, *, whole: bool) -> str:
    """The start of a failed reply's body, masked."""
    text = decoded(_content_type(headers), data).text or data.decode(errors="replace")
    text = masking.text(_plainly_escaped(text, masking))
    return (text if whole else text[:-_SPARE_CHARACTERS])[:_EXCERPT_CHARACTERS]


def _fields(headers: Headers) -> dict[str, str]:
    """Each is decoded alone: the client reads them all as Latin-1 if one is not UTF-8."""
    values: dict[str, list[str]] = {}
    for pair in headers.raw:
        for name, value in Headers([pair]).items():
            values.setdefault(name, []).append(value)
    return {name: ", ".join(each) for name, each in values.items()}


def _content_type(headers: Headers) -> str:
    """The last, as browsers have it."""
    return ["", *headers.get_list("content-type")][-1]


def _plainly_escaped(text: str, masking: Masking) -> str:
    r"""JSON that holds a secret is written anew, as escapes such as \/ hide it from masking."""
    if "\\" in text:
        with suppress(ValueError, RecursionError):
            if masking.holds_secret(plain := json.dumps(json.loads(text))):
                return plain
    return text


def error_code(status: int) -> str:
    """For a status that the plan does not allow."""
    if status == 429:
        return "HTTP_RATE_LIMITED"
    by_class = {4: "HTTP_CLIENT_ERROR", 5: "HTTP_SERVER_ERROR"}
    return by_class.get(status // 100, "HTTP_UNEXPECTED_STATUS")


def retry_after_ms(headers: Headers, most_ms: int) -> int | None:
    """The longest wait, if the header is repeated."""
    # By the server's own clock if it shows it, since ours may differ.
    now = _moment(headers.get("date", "")) or datetime.now(UTC)
    waits_s = []
    for asked in headers.get_list("retry-after"):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
            waits_s.append(float(asked))
        elif until := _moment(asked):
            waits_s.append(max((until - now).total_seconds(), 0))
    return math.ceil(min(max(waits_s) * 1000, most_ms)) if waits_s else None


def _moment(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
