"""One attempt of `llm.complete`: the question, each repair, and what they cost."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypedDict

from attrs import field, frozen, validators

from planpact import StepContext, StepError
from planpact.documents.schemas import Schema
from planpact.steps._llm.decoding import NoAnswer, answer_in, without_thoughts

Send = Callable[[dict[str, Any]], Awaitable[Mapping[str, Any]]]

_SHOWN_CHARACTERS = 2000
_WHOLE = "stop", "stop_sequence", "eos", "eos_token", "end_turn", "complete"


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
        self._is_counted = False
        """Whether the latest reply told its use."""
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
                usage = self._usage if self._is_counted or self._usage["total_tokens"] else None
                return {"value": value, "usage": usage, "repairs": repairs}
            again = "\n".join(["That reply cannot be used:", *problems, "Reply again, in full."])
            more = [{"role": "assistant", "content": text}, {"role": "user", "content": again}]
            request = request | {"messages": request["messages"] + more}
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
        match reply:
            case {"choices": [{"message": {**message}, **choice}, *_]}:
                pass
            case _:
                shown = json.dumps(reply, default=str)
                raise self._error("LLM_INVALID_REPLY", "the reply is not a chat completion", shown)
        content = message.get("content") or ""
        ending = str(choice.get("finish_reason") or "stop").lower()
        if isinstance(content, list):
            parts = [it.get("text") for it in content if isinstance(it, Mapping) and "text" in it]
            content = "".join(it for it in parts if isinstance(it, str))
        if not isinstance(content, str):
            raise self._error("LLM_INVALID_REPLY", "the reply's content is not text", str(content))
        if (refusal := message.get("refusal")) or ending in ("content_filter", "refusal"):
            said = self._step.mask(str(refusal or ending))
            raise self._error("LLM_REFUSED", f"the model refused: {said}", content)
        if any(each in ending for each in ("length", "max_tokens", "context")):
            reason = "the reply was cut off, by max_tokens or by the model's context"
            raise self._error("LLM_TRUNCATED", reason, content)
        if ending not in _WHOLE:
            raise self._error("LLM_INVALID_REPLY", f"the reply ended with {ending!r}", content)
        if self._price and not self._is_counted:
            reason = "the reply gives no token counts, so it cannot be priced"
            raise self._error("LLM_INVALID_REPLY", reason, content)
        return content

    def _charge(self, reported: object) -> None:
        match reported:
            case {"prompt_tokens": int(read), "completion_tokens": int(written)} if (
                0 <= min(read, written) <= max(read, written) < 2**32
            ):
                pass
            case _:
                self._is_counted = False
                return
        match reported:  # Some servers count a model's reasoning in the total alone.
            case {"total_tokens": int(total)} if read + written < total < 2**32:
                written = total - read
        self._is_counted = True
        rates = [Decimal(str(each)) / 10**6 for each in self._price or (10**6, 10**6)]
        self._step.report_cost(read * rates[0] + written * rates[1])
        self._usage["prompt_tokens"] += read
        self._usage["completion_tokens"] += written
        self._usage["total_tokens"] += read + written

    def _error(self, code: str, message: str, reply: str, **more: object) -> StepError:
        shown = self._step.mask(reply)[:_SHOWN_CHARACTERS].encode(errors="replace").decode()
        return StepError(code, message, context={"reply": shown, **more})
