"""One attempt of `llm.complete`: the question, each repair, and what they cost."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypedDict

from attrs import field, frozen, validators

from planpact import StepContext, StepError
from planpact.documents.schemas import Schema
from planpact.steps.llm._decoding import NoAnswer, answer_in, without_thoughts
from planpact.steps.llm._faults import Fault, error_in, reasons

Send = Callable[[dict[str, Any]], Awaitable[Mapping[str, Any]]]

_SHOWN_CHARACTERS = 2000
_WHOLE = "stop", "stop_sequence", "eos", "eos_token", "end_turn", "complete"
_WAS_EMPTY = "\n\nYour last reply to this was empty. Reply in full."
_FILTERED = re.compile(
    "content_filter|refusal|safety|recitation|blocklist|prohibited|spii|guardrail|sensitive"
)


@frozen
class Question:
    prompt: str = field(validator=validators.min_len(1))
    model: str = ""
    system: str = ""
    schema: dict[str, Any] | None = field(
        default=None, validator=lambda _, __, given: given is None or Schema(given)
    )
    max_tokens: int | None = field(default=None, validator=validators.optional(validators.ge(1)))
    temperature: float | None = None
    max_repairs: int = field(default=2, validator=[validators.ge(0), validators.le(10)])


class Usage(TypedDict):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class Answer(TypedDict):
    value: Any
    usage: Usage | None
    repairs: int


class Conversation:
    def __init__(
        self,
        question: Question,
        model: str,
        prices: Mapping[str, Sequence[float]] | None,
        step: StepContext,
    ) -> None:
        if not model:
            raise StepError("LLM_NOT_CONFIGURED", "the payload names no model, nor does llm.model")
        if prices is not None and model not in prices:
            message = f"llm.prices has no price for {model!r}, only for {', '.join(prices)}"
            raise StepError("LLM_NOT_CONFIGURED", message)
        self._question, self._model, self._step = question, model, step
        self._price = prices[model] if prices else None
        self._written: int | None = None
        """The latest reply's completion tokens, if it told its use."""
        self._usage: Usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}

    async def held(self, send: Send) -> Answer:
        try:
            return await self._held(send)
        except StepError as error:
            if self._usage["total_tokens"]:
                error.context["usage"] = self._usage
            raise

    async def _held(self, send: Send) -> Answer:
        question, request = self._question, self._first_request()
        schema = None if question.schema is None else Schema(question.schema)
        for repairs in range(question.max_repairs + 1):
            text = self._text_of(await send(request))
            try:
                if not without_thoughts(text).strip():
                    raise NoAnswer("it is empty")
                value = await asyncio.to_thread(answer_in, text, schema) if schema else text
            except NoAnswer as error:
                problems = error.args
            else:
                usage = (
                    None
                    if self._written is None and not self._usage["total_tokens"]
                    else self._usage
                )
                return {"value": value, "usage": usage, "repairs": repairs}
            request = request | {"messages": _asking_again(request["messages"], text, problems)}
        message = f"after {question.max_repairs} repair(s), the reply is unusable: {problems[0]}"
        raise self._error("LLM_INVALID_OUTPUT", message, text, problems=problems)

    def _first_request(self) -> dict[str, Any]:
        question, system = self._question, self._question.system
        request: dict[str, Any] = {"model": self._model}
        if question.schema is not None:
            # In words too: a server may ignore the format, or use it only to constrain sampling.
            written = json.dumps(question.schema, ensure_ascii=False)
            system += f"\n\nReply with one JSON value that fits this JSON Schema:\n{written}"
            named = {"name": "answer", "schema": question.schema}
            request["response_format"] = {"type": "json_schema", "json_schema": named}
        said = {"system": system.strip(), "user": question.prompt}
        request["messages"] = [{"role": role, "content": it} for role, it in said.items() if it]
        given = {"max_tokens": question.max_tokens, "temperature": question.temperature}
        return request | {name: each for name, each in given.items() if each is not None}

    def _text_of(self, reply: object) -> str:
        """It is paid for, whatever it holds."""
        self._charge(reply.get("usage") if isinstance(reply, Mapping) else None)
        choice: dict[object, Any] = {}
        match reply:
            case {"choices": [{**first}, *_]}:
                choice = first
        if error := error_in(reply) or error_in(choice):
            raise Fault(200, error).as_error()
        ending = str(choice.get("finish_reason") or "stop").lower()
        message = choice.get("message")
        content, refusal = _said_in(message) if isinstance(message, Mapping) else ("", "")
        if not isinstance(content, str):
            raise self._error("LLM_INVALID_REPLY", "the reply's content is not text", str(content))
        # A gateway may report `stop` for an ending that it does not know.
        endings = ending, str(choice.get("native_finish_reason")).lower()
        filtered = next(filter(_FILTERED.search, endings), "")
        found = reasons(choice) or ([] if content else reasons(reply))
        if refusal or filtered or (found and not content):
            said = self._step.mask(refusal or filtered or "content_filter")
            said += f" ({', '.join(found)})" if found else ""
            raise self._error("LLM_REFUSED", f"the model refused: {said}", content)
        if any(each in ending for each in ("length", "max_tokens", "context")):
            raise self._error("LLM_TRUNCATED", self._cut_off(), content)
        if not isinstance(message, Mapping):
            shown = json.dumps(reply, default=str)
            raise self._error("LLM_INVALID_REPLY", "the reply is not a chat completion", shown)
        if ending not in _WHOLE:
            raise self._error("LLM_INVALID_REPLY", f"the reply ended with {ending!r}", content)
        if self._price and self._written is None:
            reason = "the reply gives no token counts, so it cannot be priced"
            raise self._error("LLM_INVALID_REPLY", reason, content)
        return content

    def _cut_off(self) -> str:
        size = "" if self._written is None else f" after {self._written} tokens"
        most = self._question.max_tokens
        limit = "the server's default for max_tokens" if most is None else f"max_tokens, {most},"
        return f"the reply was cut off{size}, by {limit} or by the model's context"

    def _charge(self, reported: object) -> None:
        if isinstance(reported, Mapping) and "total_tokens" in reported:
            reported = {"completion_tokens": 0, **reported}  # Google leaves out a count of 0.
        match reported:
            case {"prompt_tokens": int(read), "completion_tokens": int(written)} if (
                0 <= min(read, written) <= max(read, written) < 2**32
            ):
                pass
            case _:
                self._written = None
                return
        match reported:  # Some servers count a model's reasoning in the total alone.
            case {"total_tokens": int(total)} if read + written < total < 2**32:
                written = total - read
        self._written = written
        rates = [Decimal(str(each)) / 10**6 for each in self._price or (10**6, 10**6)]
        self._step.report_cost(read * rates[0] + written * rates[1])
        self._usage["prompt_tokens"] += read
        self._usage["completion_tokens"] += written
        self._usage["total_tokens"] += read + written

    def _error(self, code: str, message: str, reply: str, **more: object) -> StepError:
        shown = self._step.mask(reply)[:_SHOWN_CHARACTERS].encode(errors="replace").decode()
        return StepError(code, message, context={"reply": shown, **more})


def _said_in(message: Mapping[str, Any]) -> tuple[object, str]:
    """Its content and its refusal. Of a list of parts, the model's reasoning is neither."""
    content, refusal = message.get("content") or "", str(message.get("refusal") or "")
    if not isinstance(content, list | Mapping):
        return content, refusal
    texts = []
    for part in content if isinstance(content, list) else [content]:
        match part:
            case {"type": "refusal"}:
                refusal = str(part.get("refusal") or "refusal")
            case {"type": str(kind)} if "think" in kind or "reasoning" in kind:
                pass
            case {"thought": True}:
                pass
            case str(text) | {"text": str(text)}:
                texts.append(text)
            case _ if part is content:
                return content, refusal
    return "".join(texts), refusal


def _asking_again(
    messages: list[dict[str, str]], reply: str, problems: Sequence[str]
) -> list[dict[str, str]]:
    """Servers refuse an empty message, and some refuse two in a row from the user."""
    if not without_thoughts(reply).strip():
        *earlier, last = messages
        again = f"{last['content'].removesuffix(_WAS_EMPTY)}{_WAS_EMPTY}"
        return [*earlier, {"role": "user", "content": again}]
    again = "\n".join(["That reply cannot be used:", *problems, "Reply again, in full."])
    return [*messages, {"role": "assistant", "content": reply}, {"role": "user", "content": again}]
