import json

import pytest

from planpact import PlanExecutor, StepError, UsageError
from planpact.plans.one_step import outcome_of
from planpact.steps.llm import llm_actions
from tests.building import codes, flow, journal, node
from tests.models.scripted import KEY, USAGE, fails, says

NUMBERS = {"type": "array", "items": {"type": "integer"}, "minItems": 1}


@pytest.fixture
def ask(model):
    def call(*script, options=None, fields=None, **payload):
        model.script += script
        plan = flow(
            node("only", "llm.complete", {"model": "m", "prompt": "p", **payload}, **fields or {})
        )
        actions = llm_actions(**{"base_url": f"{model.url}/", "api_key": KEY, **(options or {})})
        with PlanExecutor(actions=actions) as executor:
            call.result = executor.run(plan)
            assert KEY[-12:] not in json.dumps(journal(executor, call.result))
        output, error = outcome_of(call.result)
        return error or output

    return call


def test_it_sends_the_question_whole_and_gives_the_text_with_its_use(ask, model):
    prompt = "é" * 300_000
    output = ask(says(f"Hi {KEY}"), prompt=prompt, system="s", max_tokens=5, temperature=0)
    assert (output, ask.result.cost) == ({"value": "Hi ***", "usage": USAGE, "repairs": 0}, 40)
    messages = [{"role": "system", "content": "s"}, {"role": "user", "content": prompt}]
    assert model.asked == [{"model": "m", "messages": messages, "max_tokens": 5, "temperature": 0}]
    assert model.seen == ("/v1/chat/completions", f"Bearer {KEY}")


def test_what_is_wrong_goes_back_and_every_try_is_paid_for(ask, model):
    output = ask(says("Sure!"), says('[1, "2"]'), says("```json\n[1, 2]\n```"), schema=NUMBERS)
    assert (output["value"], output["repairs"], output["usage"]["total_tokens"]) == ([1, 2], 2, 120)
    assert model.asked[0]["response_format"]["json_schema"]["schema"] == NUMBERS
    assert ("no JSON" in model.prompt(1), "/1: expected an integer" in model.prompt(2)) == (
        True,
        True,
    )


def test_repairs_are_bounded_and_end_in_no_value(ask, model):
    error = ask(*[says("[]")] * 9, schema=NUMBERS, max_repairs=1)
    assert (error.error_code, len(model.asked), ask.result.cost) == ("LLM_INVALID_OUTPUT", 2, 80)
    assert (ask.result.result_payload, error.context["reply"]) == ({}, "[]")


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (says("[1]", "length"), "TRUNCATED"),
        (says(None, refusal="I will not."), "REFUSED"),
        (says("[1]", "content_filter"), "REFUSED"),
        (says("[1]", "error"), "INVALID_REPLY"),
        (says(""), "INVALID_OUTPUT"),
        (says("[1]", "MAX_TOKENS"), "TRUNCATED"),
        (says("[1]", "insufficient_system_resource"), "INVALID_REPLY"),
        ((200, {"error": {"code": 429, "message": "busy"}}, {}), "RATE_LIMITED"),
        (fails(500, "it exceeds the available context size"), "CONTEXT_TOO_LONG"),
        (fails(429, "slow down"), "RATE_LIMITED"),
        (fails(401, f"Incorrect key {KEY[3:]}"), "AUTH_FAILED"),
        (fails(500, f"oops {KEY}"), "SERVER_ERROR"),
        (fails(404, "no such model"), "REQUEST_REJECTED"),
        (fails(307, "", Location="/elsewhere"), "REQUEST_REJECTED"),
        (fails(400, "the maximum context length is 8"), "CONTEXT_TOO_LONG"),
        (fails(200, "upstream failed"), "INVALID_REPLY"),
        ((200, b"<html>", {}), "INVALID_REPLY"),
        ((200, {"choices": []}, {}), "INVALID_REPLY"),
        ((200, b"{", {"Content-Length": 9}), "UNREACHABLE"),
    ],
)
def test_each_fault_has_its_own_error(ask, model, reply, code):
    error = ask(reply, schema=NUMBERS, max_repairs=0)
    assert (error.error_code, len(model.asked)) == (f"LLM_{code}", 1)


def errs(status, headers=None, **error):
    return status, {"error": error}, headers or {}


def chooses(usage=USAGE, **choice):
    return 200, {"choices": [choice], "usage": usage}, {}


def in_parts(*parts):
    return chooses(message={"content": list(parts)}, finish_reason="stop")


def from_google(code, status, message, *details):
    error = {"code": code, "status": status, "message": message, "details": details}
    return code, [{"error": error}], {}


HATE = {"hate": {"filtered": True}, "sexual": {"filtered": False}}
FLAGGED = {"reasons": ["violence"], "flagged_input": "my context length, my invalid API key"}
QUOTA = "You exceeded your current quota"
PROVIDERS = {
    "moderation": (errs(403, code=403, message="No.", metadata=FLAGGED), "REFUSED", "(violence)"),
    "moderation in words": (fails(403, "Your input was flagged"), "REFUSED", "was flagged"),
    "filtered prompt": (
        errs(400, code="content_filter", message="No.", innererror={"content_filter_result": HATE}),
        "REFUSED",
        "No. (hate)",
    ),
    "policy": (errs(400, code="content_policy_violation", message="No."), "REFUSED", "No."),
    "filtered reply": (
        chooses(finish_reason="content_filter", content_filter_results=HATE),
        "REFUSED",
        "content_filter (hate)",
    ),
    "filtered with no choice": (
        (200, {"choices": [], "prompt_filter_results": [{"content_filter_results": HATE}]}, {}),
        "REFUSED",
        "(hate)",
    ),
    "ending with a cause": (says(None, "content_filter: OTHER"), "REFUSED", "other"),
    "native ending": (
        chooses(message={"content": "[1]"}, finish_reason="stop", native_finish_reason="SAFETY"),
        "REFUSED",
        "safety",
    ),
    "refusing part": (in_parts({"type": "refusal", "refusal": "Not I."}), "REFUSED", "Not I."),
    "quota": (errs(429, type="insufficient_quota", message="Pay."), "QUOTA_EXCEEDED", "Pay."),
    "quota in words": (fails(429, QUOTA), "QUOTA_EXCEEDED", QUOTA),
    "payment": (fails(402, "Pay."), "QUOTA_EXCEEDED", "Pay."),
    "balance": (fails(400, "Your credit balance is too low"), "QUOTA_EXCEEDED", "too low"),
    "a key's limit": (fails(403, "Key limit exceeded"), "QUOTA_EXCEEDED", "Key limit"),
    "a minute's quota": (
        from_google(429, "RESOURCE_EXHAUSTED", QUOTA),
        "RATE_LIMITED",
        f": {QUOTA}",
    ),
    "bad key": (
        from_google(400, "INVALID_ARGUMENT", "API key not valid"),
        "AUTH_FAILED",
        "API_KEY",
    ),
    "region": (errs(403, code="wrong_region", message=KEY[3:]), "AUTH_FAILED", "wrong_region"),
    "timeout": (fails(408, "Late."), "SERVER_ERROR", "408: Late."),
    "conflict": (fails(409, "Busy."), "SERVER_ERROR", "409: Busy."),
    "overloaded": (errs(529, type="overloaded_error"), "SERVER_ERROR", "529: overloaded_error"),
    "never fits": (fails(429, "Request too large for m"), "CONTEXT_TOO_LONG", "too large"),
    "context in a 403": (fails(403, "over the context length"), "CONTEXT_TOO_LONG", "length"),
    "model length": (
        (400, {"object": "error", "message": "over the maximum model length of 8"}, {}),
        "CONTEXT_TOO_LONG",
        "400: over the maximum",
    ),
    "behind a gateway": (
        errs(400, message="Provider returned error", metadata={"raw": "prompt is too long"}),
        "CONTEXT_TOO_LONG",
        "prompt is too long",
    ),
    "repeated prompt": (
        (422, {"detail": [{"msg": "Bad.", "input": "moderation, context size, json_schema"}]}, {}),
        "REQUEST_REJECTED",
        "422: Bad.",
    ),
    "a word in a 200": (errs(200, code="rate_limit_exceeded"), "RATE_LIMITED", "429"),
    "digits in a 200": (errs(200, code="502", message="Down."), "SERVER_ERROR", "502: Down."),
    "in a choice": (
        chooses(message={"content": "[1]"}, error={"code": 502, "message": "Down."}),
        "SERVER_ERROR",
        "502: Down.",
    ),
    "no message": (chooses(finish_reason="length"), "TRUNCATED", "10 tokens, by max_tokens, 9,"),
    "bad bytes": (
        (200, b'{"choices": [{"message": {"content": "\xe9 [1]"}}]}', {"Content-Type": "a/json"}),
        "INVALID_REPLY",
        "not valid UTF-8",
    ),
}


@pytest.mark.parametrize(("reply", "code", "said"), PROVIDERS.values(), ids=PROVIDERS)
def test_a_providers_fault_has_its_code_and_its_reason(ask, model, reply, code, said):
    error = ask(reply, schema=NUMBERS, max_tokens=9)
    assert (error.error_code, len(model.asked)) == (f"LLM_{code}", 1)
    assert said in error.message


@pytest.mark.parametrize(
    ("reply", "asked"),
    [(fails(408, "Late."), 2), (fails(500, "Oops."), 2), (errs(429, code="insufficient_quota"), 1)],
)
def test_the_manuals_policy_retries_only_what_may_pass(ask, model, reply, asked):
    retry = {"max_attempts": 2, "backoff_ms": 0, "codes": ["LLM_RATE_LIMITED", "LLM_SERVER_ERROR"]}
    ask(reply, says("ok"), fields={"retry": retry})
    assert len(model.asked) == asked


def test_a_server_error_leaves_no_doubt_as_a_question_has_no_effect(ask):
    retry = {"max_attempts": 2, "backoff_ms": 0}
    assert ask(fails(503, "Oops."), says("ok"), fields={"retry": retry})["value"] == "ok"


@pytest.mark.parametrize("empty", [None, "", " \n", "<think>Hm.</think>"])
def test_an_empty_reply_is_not_sent_back(ask, model, empty):
    assert ask(says(empty), says(empty), says("ok"))["repairs"] == 2
    again = {"role": "user", "content": "p\n\nYour last reply to this was empty. Reply in full."}
    assert [each["messages"] for each in model.asked[1:]] == [[again], [again]]


def test_a_reply_in_parts_is_its_text_without_its_reasoning(ask):
    thoughts = {"type": "reasoning", "text": "Hm."}, {"thought": True, "text": "Hm."}
    assert ask(in_parts(*thoughts, {"type": "text", "text": "a"}, "b"))["value"] == "ab"
    assert ask((200, says("a")[1] | {"error": ""}, {}))["value"] == "a"


def test_an_error_or_a_blocked_prompt_that_tells_its_use_is_paid_for(ask):
    ask((200, {"error": {"code": 502, "message": "Down."}, "usage": USAGE}, {}))
    assert ask.result.cost == 40
    ask(chooses({"prompt_tokens": 7, "total_tokens": 7}, finish_reason="content_filter"))
    assert ask.result.cost == 7


def test_a_dead_or_unset_server_is_an_error_and_no_demonstration(ask, dead_url):
    assert ask(options={"base_url": dead_url}).error_code == "LLM_UNREACHABLE"
    for options in {"base_url": ""}, {"base_url": "localhost:1"}, {"api_key": f"{KEY}\nx"}:
        assert ask(options=options).error_code == "LLM_NOT_CONFIGURED"
    assert ask(model="").error_code == "LLM_NOT_CONFIGURED"
    assert ask(schema={"type": "nope"}).error_code == "INVALID_PAYLOAD"


@pytest.mark.parametrize(
    "limited",
    [
        fails(429, "later", Retry_After="0.05"),
        fails(429, "later", Retry_After="1", Retry_After_Ms="50"),
        from_google(429, "RESOURCE_EXHAUSTED", "later", {"retryDelay": "0.05s"}),
    ],
)
def test_a_rate_limit_is_waited_out_for_as_long_as_it_asks(model, limited):
    model.script += limited, says("ok")
    plan = flow(node("a", "llm.complete", {"prompt": "p"}, retry={"max_attempts": 2}))
    with PlanExecutor(actions=llm_actions(base_url=model.url, api_key="", model="m")) as executor:
        records = journal(executor, result := executor.run(plan))
    assert (result.status, model.seen[1]) == ("success", None)
    assert [each["wait_ms"] for each in records if "wait_ms" in each] == [50]


def test_a_server_that_takes_other_words_is_asked_in_those(ask, model):
    script = (
        fails(400, "use max_completion_tokens"),
        fails(400, "Invalid response_format, at the property 'flagged'"),
        says([1]),
    )
    assert ask(*script, schema=NUMBERS, max_tokens=9)["value"] == [1]
    assert model.asked[2].keys() == {"model", "messages", "max_completion_tokens"}
    assert json.dumps(NUMBERS) in model.asked[2]["messages"][0]["content"]


def test_prices_turn_tokens_into_cost_and_nothing_goes_unpriced(ask):
    priced = {"prices": {"m": [2.5, 10]}}
    ask(says("a"), options=priced)
    assert ask.result.cost == 0.000175
    assert ask(options=priced, model="other").error_code == "LLM_NOT_CONFIGURED"
    assert ask(says("a", usage=None), options=priced).error_code == "LLM_INVALID_REPLY"
    assert ask(says("a", usage=None))["usage"] is None
    with pytest.raises(UsageError, match="prices"):
        llm_actions(prices={"m": 1})


def test_a_hosts_own_client_is_held_to_the_same_checks_and_to_the_budget():
    replies = [says("[1]")[1], says("[2]")[1]]

    async def client(request):
        if not replies:
            raise StepError("MINE", "asked once too often")
        return replies.pop(0)

    payload = {"model": "m", "prompt": "p", "schema": NUMBERS}
    plan = flow(node("a", "llm.complete", payload, for_each="[1, 2, 3]"), max_parallel=1, budget=50)
    with PlanExecutor(actions=llm_actions(client=client)) as executor:
        result = executor.run(plan)
    assert (codes(result.error)[0], result.cost) == ("RESOURCE_EXHAUSTED", 80)


def test_thoughts_are_paid_for_and_are_no_answer(ask):
    thinking = says("<think>Hm.</think>\n", usage=USAGE | {"total_tokens": 2040})
    assert ask(thinking, says("Yes.", usage=None))["usage"]["completion_tokens"] == 2010
    assert ask.result.cost == 2040
