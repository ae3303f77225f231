"""A server of the OpenAI-compatible chat protocol, reached as `http.request` reaches any."""

import json
import os
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from planpact import StepContext, StepError
from planpact.steps._http_documents import Output, Payload
from planpact.steps._llm.conversation import Send
from planpact.steps.http import http_actions

_MAX_REQUEST_BYTES, _MAX_WAIT_MS = 2**26, 3_600_000
_SHORTEST_KEY = 8
"""Local servers take a word such as `none`, which must not be masked in what a model writes."""
_TOO_LONG = re.compile(
    r"(?i)context.(length|size|window)|too many tokens|prompt is too long|input token count"
)
_OF_THE_FORMAT = re.compile(r"(?i)response_format|json.schema|grammar|structured output")
_TRANSPORT = {
    "HTTP_INVALID_REQUEST": "LLM_NOT_CONFIGURED",
    "HTTP_REQUEST_TOO_LARGE": "LLM_CONTEXT_TOO_LONG",
    "HTTP_BODY_TOO_LARGE": "LLM_INVALID_REPLY",
    "HTTP_INVALID_REPLY": "LLM_INVALID_REPLY",
}


class Endpoint:
    """What is wrong with its settings is told by the step that needs them, not to every run."""

    def __init__(
        self, base_url: str, key: str, max_bytes: int, ca_bundle: str | os.PathLike[str] | None
    ) -> None:
        self._base_url, self._key = base_url.strip(), key.strip()
        self._max_bytes, self._ca_bundle = max_bytes, ca_bundle

    @cached_property
    def _target(self) -> tuple[str, Any]:
        try:
            if find_spec("httpx2") is None:
                raise ValueError("llm.complete needs an extra: pip install 'planpact[llm]'")
            parts = urlsplit(self._base_url)
            if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
                raise ValueError("set OPENAI_BASE_URL to a URL such as http://localhost:8080/v1")
            if not (self._key.isascii() and self._key.isprintable()):
                raise ValueError("OPENAI_API_KEY has a character that a header cannot hold")
            actions = http_actions(
                allow_hosts=[parts.netloc],
                max_body_bytes=self._max_bytes,
                max_request_bytes=_MAX_REQUEST_BYTES,
                ca_bundle=self._ca_bundle,
            )
        except ValueError as error:
            raise StepError("LLM_NOT_CONFIGURED", str(error)) from None
        url = parts._replace(path=f"{parts.path.rstrip('/')}/chat/completions").geturl()
        return url, actions["http.request"].function

    def sender(self, step: StepContext) -> Send:
        async def send(request: dict[str, Any]) -> Mapping[str, Any]:
            while True:
                reply = await self._post(request, step)
                body = self._masked(reply["body"])
                is_fault = reply["status"] in (400, 422)
                # Servers differ in what they take. The answer is checked all the same.
                if is_fault and "max_tokens" in request and "max_completion_tokens" in body:
                    request = request | {"max_completion_tokens": request["max_tokens"]}
                    del request["max_tokens"]
                elif is_fault and "response_format" in request and _OF_THE_FORMAT.search(body):
                    request = {
                        name: it for name, it in request.items() if name != "response_format"
                    }
                else:
                    return _completion(reply, body)

        return send

    async def _post(self, request: dict[str, Any], step: StepContext) -> Output:
        url, post = self._target
        headers = {"Idempotency-Key": str(uuid.uuid4())}  # Asking again must not replay a reply.
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        every = list(range(200, 600))
        try:
            sent = Payload(url, "POST", headers=headers, json=request, allowed_statuses=every)
            reply: Output = await post(sent, step)
        except StepError as error:
            code = _TRANSPORT.get(error.code, "LLM_UNREACHABLE")
            message = self._masked(error.message).replace("max_body_bytes", "max_reply_bytes")
            raise StepError(code, message) from None
        return reply

    def _masked(self, text: str) -> str:
        if len(self._key) < _SHORTEST_KEY:
            return text
        with suppress(ValueError, RecursionError):  # So that no escape hides it.
            text = json.dumps(json.loads(text))
        return text.replace(json.dumps(self._key)[1:-1], "***").replace(self._key, "***")


def _completion(reply: Output, body: str) -> Mapping[str, Any]:
    from httpx2 import Headers

    from planpact.steps._http_reply import retry_after_ms

    status, document = reply["status"], None
    with suppress(ValueError, RecursionError):
        document = json.loads(body)
    match document:  # A gateway may give another server's status inside a 200.
        case {"error": {"code": int(inner)}} if status < 300 and 400 <= inner < 600:
            status = inner
    match document:
        case {"error": {"message": str(said)} | str(said)}:
            pass
        case dict() if status < 300:
            return document
        case _:
            said = body
    said, wait_ms = " ".join(said.split())[:500], None
    if status in (401, 403):  # What it says may hold a part of the key.
        code, said = "LLM_AUTH_FAILED", "it does not accept OPENAI_API_KEY for this"
    elif status == 413 or (status != 429 and _TOO_LONG.search(body)):
        code = "LLM_CONTEXT_TOO_LONG"
    elif status == 429 or status >= 500:
        code = "LLM_RATE_LIMITED" if status == 429 else "LLM_SERVER_ERROR"
        wait_ms = retry_after_ms(Headers(reply["headers"], encoding="utf-8"), _MAX_WAIT_MS)
    else:
        code = "LLM_REQUEST_REJECTED" if status >= 300 else "LLM_INVALID_REPLY"
    message = f"the server answered {status}: {said}".removesuffix(": ")
    raise StepError(code, message, retry_after_ms=wait_ms, context={"status": status})
