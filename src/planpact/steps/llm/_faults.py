"""What a server's error means. Providers share the protocol, but neither its statuses nor words."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from planpact import StepError

MAX_WAIT_MS = 3_600_000
_SHOWN_CHARACTERS, _READ_CHARACTERS = 500, 4000
_REFUSED = re.compile(
    r"(?i)content.?(filter|polic|management)|moderation|flagged|ResponsibleAIPolicy|guardrail"
    r"|safety (system|filter|check)|prohibited.content|usage polic|data_inspection_failed"
)
_NO_CREDIT = re.compile(
    r"(?i)insufficient.(quota|credit|balance|funds)|credit.balance|out of credits"
    r"|billing.(hard.limit|not.active|error)|spend(ing)?.limit|specified \w+ usage limits"
    r"|key limit exceeded|budget.(has been )?exceeded"
)
_TOO_LONG = re.compile(
    r"(?i)context.(length|size|window|limit)|too many tokens|input token count|max(imum)?.model.len"
    r"|(prompt|input) is too long|too long and exceeds|string_above_max_length"
)
_BAD_KEY = re.compile(
    r"(?i)api.key.(not valid|invalid|expired)|(invalid|incorrect|a valid).api.key"
)
# For an error inside a 200 that gives no number.
_STATUSES = {
    401: re.compile(r"(?i)authentication.error|unauthenticated"),
    429: re.compile(r"(?i)rate.?limit|too.many.requests|resource.exhausted"),
    503: re.compile(r"(?i)overloaded|server.error|unavailable|timeout|timed out"),
}
_PASSING = 408, 409, 425, 498, 499
"""Client errors by their number, which say that the same request may work later."""


def error_in(document: object) -> object:
    """The error that a reply, or one of its choices, holds. None if it holds none."""
    match document:
        case [Mapping() as only]:  # Google's.
            return error_in(only)
        case {"error": error} if error:
            return error
        case {"errors": [error, *_]}:
            return error
        case {"object": "error"}:  # Older vLLM's.
            return document
    return None


class Fault:
    """Only the error's own words are read. Other fields may repeat the prompt."""

    def __init__(self, status: int, error: object) -> None:
        self._error: Mapping[str, Any] = error if isinstance(error, Mapping) else {"message": error}
        self._said = "; ".join(dict.fromkeys(_sentences(self._error)))[:_READ_CHARACTERS]
        self._labels = list(dict.fromkeys(it[:100] for it in _labels(self._error)))[:20]
        self.words = " ".join([*self._labels, self._said])
        self.status = status if status >= 300 else self._inner_status() or status
        self.code = self._code()

    def _inner_status(self) -> int | None:
        numbers = (int(it) for it in self._labels if re.fullmatch("[45][0-9][0-9]", it))
        named = (status for status, words in _STATUSES.items() if words.search(self.words))
        return next(numbers, None) or next(named, None)

    def _code(self) -> str:
        status, words = self.status, self.words
        # Google words a limit for each minute as OpenAI does an empty account.
        is_spent = "exceeded your current quota" in words and "RESOURCE_EXHAUSTED" not in words
        if status == 401 or (status < 500 and _BAD_KEY.search(words)):
            return "LLM_AUTH_FAILED"
        if status == 402 or is_spent or _NO_CREDIT.search(words):
            return "LLM_QUOTA_EXCEEDED"
        if status == 429:  # No wait helps a request that is larger than a whole minute's allowance.
            return "LLM_CONTEXT_TOO_LONG" if "Request too large" in words else "LLM_RATE_LIMITED"
        if status in (200, 400, 403, 422, 451) and (_REFUSED.search(words) or reasons(self._error)):
            return "LLM_REFUSED"
        if status == 413 or _TOO_LONG.search(words):
            return "LLM_CONTEXT_TOO_LONG"
        if status >= 500 or status in _PASSING:
            return "LLM_SERVER_ERROR"
        if status == 403:
            return "LLM_AUTH_FAILED"
        return "LLM_REQUEST_REJECTED" if status >= 300 else "LLM_INVALID_REPLY"

    def as_error(self, wait_ms: float | None = None) -> StepError:
        said = " ".join(self._said.split())[:_SHOWN_CHARACTERS] or ", ".join(self._labels)
        context: dict[str, Any] = {"status": self.status}
        if self.code == "LLM_AUTH_FAILED":  # What it says may hold a part of the key.
            named = [it for it in self._labels if re.fullmatch("[a-z]+(_[a-z]+)+", it)]
            said = ": ".join(["it does not accept OPENAI_API_KEY for this", *named[:1]])
        elif self.code == "LLM_REFUSED" and (found := reasons(self._error)):
            said, context["reasons"] = f"{said} ({', '.join(found)})", found
        if self.code not in ("LLM_RATE_LIMITED", "LLM_SERVER_ERROR"):
            wait_ms = None
        elif wait_ms is None:
            wait_ms = _retry_delay_ms(self._error)
        message = f"the server answered {self.status}: {said}".removesuffix(": ")
        return StepError(self.code, message, retry_after_ms=wait_ms, context=context)


def reasons(holder: object) -> list[str]:
    """The categories for which a filter stopped a prompt or a reply."""
    match holder:
        case {"metadata": {"reasons": [*named]}}:  # OpenRouter's.
            pass
        case (
            {"innererror": inner} | {"inner_error": inner} | {"prompt_filter_results": [inner, *_]}
        ):
            return reasons(inner)
        case {"content_filter_result": {**each}} | {"content_filter_results": {**each}}:  # Azure's.
            named = [
                name for name, it in each.items() if isinstance(it, Mapping) and it.get("filtered")
            ]
        case {"promptFeedback": {"blockReason": reason}}:  # Google's.
            named = [reason]
        case _:
            named = []
    return [str(it)[:100] for it in named[:10]]


def _sentences(error: Mapping[str, Any]) -> Iterator[str]:
    match error.get("message") or error.get("detail"):
        case str(said):
            yield said
        case [*problems] | {
            "detail": [*problems]
        }:  # FastAPI's, each with the input that it refused.
            listed = (it for it in problems if isinstance(it, Mapping))
            yield from (f"{it.get('loc', '')} {it.get('msg', '')}" for it in listed)
        case {"message": str(said)}:
            yield said
    match error:  # What the provider behind a gateway said.
        case {"metadata": {"raw": str(said) | {"error": {"message": str(said)}}}}:
            yield said


def _labels(error: Mapping[str, Any]) -> Iterator[str]:
    for holder in error, error.get("innererror"), error.get("metadata"), *_details(error):
        for name in "code", "type", "status", "error_type", "reason", "param":
            if isinstance(holder, Mapping) and isinstance(holder.get(name), str | int):
                yield str(holder[name])


def _details(error: Mapping[str, Any]) -> list[object]:
    details = error.get("details")
    return details if isinstance(details, list) else []


def _retry_delay_ms(error: Mapping[str, Any]) -> float | None:
    """Google gives it in the body."""
    for detail in _details(error):
        match detail:
            case {"retryDelay": str(delay)} if re.fullmatch(r"[0-9]+(\.[0-9]+)?s", delay):
                return min(float(delay[:-1]) * 1000, MAX_WAIT_MS)
    return None
