"""What a reply means: the step's output, or the code of its error and the wait that it asks for."""

import codecs
import json
import math
import re
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from httpx2 import Headers, Response

from planpact.documents.values import MAX_DEPTH, NotJson, Snapshot
from planpact.steps._http_documents import Output
from planpact.steps._http_masking import Masking

_EXCERPT_CHARACTERS = 4000
# Read past the cut until secrets are masked, so that one which lies across it is still whole.
_SPARE_CHARACTERS = 2**14
EXCERPT_BYTES = 4 * (_EXCERPT_CHARACTERS + _SPARE_CHARACTERS)
# Python has codecs that are not charsets, such as punycode, and a server must not choose those.
_CHARSETS = re.compile("utf-(8|16|32)|ascii|iso8859|iso2022|cp|koi8|mac-|gb|big5|euc|shift_jis|tis")
_CHARSET_PARAMETER = re.compile(r';\s*charset="?([\w.:-]{1,40})', re.I | re.A)
_TEXT_TYPES = re.compile(r"text/.*|.*[/+](json|xml)")


def output(url: str, reply: Response, data: bytes, masking: Masking) -> Output:
    result: Output = {
        "status": reply.status_code,
        "url": masking.text(url),
        "headers": {name: masking.text(value) for name, value in reply.headers.items()},
        "body": "",
    }
    text = _text(reply.headers, data)
    if text is None:
        text = data.decode(errors="replace")
        # Nothing could mask a secret once it was in base64.
        if not masking.holds_secret(text):
            result["body_base64"] = b64encode(data).decode()
            return result
    result["body"] = text = masking.encoded(_plainly_escaped(text, masking))
    if text and _media_type(reply.headers).endswith(("/json", "+json")):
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
    text = _text(headers, data) or data.decode(errors="replace")
    text = masking.text(_plainly_escaped(text, masking))
    return (text if whole else text[:-_SPARE_CHARACTERS])[:_EXCERPT_CHARACTERS]


def _plainly_escaped(text: str, masking: Masking) -> str:
    r"""JSON that holds a secret is written anew, as escapes such as \/ hide it from masking."""
    if "\\" in text:
        with suppress(ValueError, RecursionError):
            if masking.holds_secret(plain := json.dumps(json.loads(text))):
                return plain
    return text


def _media_type(headers: Headers) -> str:
    return str(headers.get("content-type", "")).partition(";")[0].strip().lower()


def _text(headers: Headers, data: bytes) -> str | None:
    """None for a binary body."""
    charset = _charset(headers, data)
    is_text = charset or _TEXT_TYPES.fullmatch(_media_type(headers))
    try:
        text = data.decode(charset or "utf-8", "replace" if is_text else "strict")
    except UnicodeDecodeError:
        return None
    return text.removeprefix("\ufeff")


def _charset(headers: Headers, data: bytes) -> str | None:
    if named := _CHARSET_PARAMETER.search(headers.get("content-type", "")):
        with suppress(LookupError):
            if _CHARSETS.match(name := codecs.lookup(named[1]).name):
                return name
    is_marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "utf-16" if is_marked and _TEXT_TYPES.fullmatch(_media_type(headers)) else None


def error_code(status: int) -> str:
    """For a status that the plan does not allow."""
    if status == 429:
        return "HTTP_RATE_LIMITED"
    by_class = {4: "HTTP_CLIENT_ERROR", 5: "HTTP_SERVER_ERROR"}
    return by_class.get(status // 100, "HTTP_UNEXPECTED_STATUS")


def retry_after_ms(headers: Headers, most_ms: int) -> int | None:
    asked = headers.get("retry-after", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        seconds = float(asked)
    elif until := _moment(asked):
        # By the server's own clock if it shows it, since ours may differ.
        now = _moment(headers.get("date", "")) or datetime.now(UTC)
        seconds = max((until - now).total_seconds(), 0)
    else:
        return None
    return math.ceil(min(seconds * 1000, most_ms))


def _moment(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
