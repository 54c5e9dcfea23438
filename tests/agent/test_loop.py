"""The loop, through the real client, against a scripted model."""

import asyncio
import json
import threading
from unittest.mock import AsyncMock

import pytest

from tests.agent.scripted import KEY, SILENCE, Raw, calls, says
from tests.conftest import TRANSPORTS
from tests.support import messages
from tests.support.product import PATIENCE, connected, eventually, over_stdio, text_of

MULTIPLY = ("calculate", {"expression": "6 * 7"})


def failure(result):
    assert result.is_error
    return text_of(result)


@pytest.mark.parametrize("transport", TRANSPORTS)
async def test_it_answers_with_its_calls_and_reports_progress(transport, model, product, tmp_path):
    path, mode = TRANSPORTS[transport]
    model.script(calls(MULTIPLY, MULTIPLY), says("It is 42."))
    heard = []

    async def hear(done, total, message):
        heard.append((done, message))

    async with (
        connected(product.url + path, mode=mode)
        if path
        else over_stdio(tmp_path, "--toolsets", "utility,agent", MCP_HUB_AGENT_STEPS=4, **model.settings)
    ) as client:
        result = await client.call_tool("ask_agent", {"question": "6 times 7?"}, progress_callback=hear)
        await asyncio.to_thread(eventually, lambda: len(heard) == 4)

    call = {"tool": "calculate", "arguments": '{"expression": "6 * 7"}'}
    assert result.structured_content == {"answer": "It is 42.", "calls": [call, call], "sources": []}
    assert text_of(result) == "It is 42.\n\nCalls made:" + '\n- calculate {"expression": "6 * 7"}' * 2
    assert heard == [
        (0, "Asking the model (step 1 of at most 4)"),
        (1, "Calling calculate"),
        (2, "Calling calculate"),
        (3, "Asking the model (step 2 of at most 4)"),
    ]


def test_the_model_gets_the_question_the_tools_and_its_own_turns_back(ask, model):
    ask(turn := calls(MULTIPLY, reasoning_content="Multiply."), says("42"), question="6 곱하기 7은?")
    assert model.seen == [("/v1/chat/completions", f"Bearer {KEY}")] * 2
    sent = model.requests[1]
    assert sent["model"] == "scripted"
    assert [tool["function"]["name"] for tool in sent["tools"]] == ["calculate", "current_time"]
    assert sent["messages"][1:] == [
        {"role": "user", "content": "6 곱하기 7은?"},
        turn.body["choices"][0]["message"],
        {"role": "tool", "tool_call_id": "id0", "content": "6 * 7 = 42"},
    ]


@pytest.mark.parametrize(
    "content",
    ["42", "<think>Six sevens.</think>\n42", "Six sevens.\n</think>\n\n42", [{"type": "text", "text": "42"}]],
)
def test_an_answer_without_a_tool_says_so(ask, content):
    assert (
        text_of(ask(says(content)))
        == "42\n\nThe model called no tool: this answer is from its own knowledge."
    )


@pytest.mark.parametrize("content", ["Put it between <think> and </think>.", "End it with `</think>`."])
def test_an_answer_about_reasoning_tags_stays_whole(ask, content):
    assert ask(says(content)).structured_content["answer"] == content


def test_calls_without_ids_or_with_objects_for_arguments_run(ask, model):
    loose = [
        {"function": {"name": "calculate", "arguments": MULTIPLY[1]}},
        {"function": {"name": "current_time"}},
    ]
    ask(says("", tool_calls=loose), says("Done."))
    assert model.tool_replies[0] == "6 * 7 = 42"
    assert model.tool_replies[1].endswith(", UTC)")
    *_, turn, first, second = model.requests[1]["messages"]
    assert [call["id"] for call in turn["tool_calls"]] == [first["tool_call_id"], second["tool_call_id"]]
    assert first["tool_call_id"] != second["tool_call_id"]


def test_a_number_that_json_lacks_is_not_sent_back(ask, model):
    assert ask(calls(MULTIPLY, score=float("nan")), says("42")).structured_content["answer"] == "42"
    assert model.requests[-1]["messages"][2]["score"] is None


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (("calculate", '{"expression": "6 *'), "not a valid JSON object"),
        (("calculate", "[6, 7]"), "not a valid JSON object"),
        (("calculate", "[" * 5000), "not a valid JSON object"),
        (("calculate", {"sum": "6 * 7"}), "Missing argument expression"),
        (("calculate", {"expression": "\ud83d"}), "Expected a number"),
        (("ask_agent", {"question": "And you?"}), "Refused"),
        (("calcular", {"expressao": "1"}), "Refused"),
        (("invented", {}), "read-only tools: calculate, current_time."),
    ],
)
def test_a_bad_call_is_explained_to_the_model_and_listed(ask, model, call, cause):
    bad, good = ask(calls(call), calls(MULTIPLY), says("42")).structured_content["calls"]
    assert cause in bad["error"]
    assert "error" not in good
    assert model.tool_replies == [f"Error: {bad['error']}", "6 * 7 = 42"]
    echoed = model.requests[1]["messages"][2]["tool_calls"][0]["function"]["arguments"]
    assert isinstance(json.loads(echoed), dict)


def test_a_model_that_never_stops_is_stopped(ask, model):
    assert failure(ask(calls(MULTIPLY))) == (
        "The model was still calling tools at the limit of 4 steps (MCP_HUB_AGENT_STEPS). "
        "Ask a narrower question. Calls made: calculate (3)."
    )
    assert [request.get("tool_choice") for request in model.requests] == [None, None, None, "none"]


def test_an_answer_forced_by_the_step_limit_is_marked(ask):
    result = ask(lambda body: says("42") if "tool_choice" in body else calls(MULTIPLY))
    assert text_of(result).startswith("Note: The model had to answer at the limit of 4 steps")


def test_a_flood_of_calls_is_cut(ask, model):
    result = ask(calls(*[MULTIPLY] * 500), says("42")).structured_content
    assert len(result["calls"]) == len(model.requests[1]["messages"][2]["tool_calls"]) == 8
    assert result["notices"] == ["The model asked for over 8 calls at once; the rest did not run."]


@pytest.mark.parametrize("filler", ["word ", "\x01", '"', "한"])
def test_the_result_fits_whatever_the_model_says(ask, filler):
    noise = calls(*[(filler * 5000, filler * 5000)] * 8)
    result = ask(noise, noise, noise, says(filler * 200_000))
    assert messages.says(result.structured_content["notices"], "agent.answer_cut")
    assert max(len(text_of(result)), len(json.dumps(result.structured_content, ensure_ascii=False))) <= 24_000


def test_an_answer_cut_off_by_the_endpoint_is_marked(ask):
    assert text_of(ask(says("It is", "length"))).startswith(
        "Note: The model's endpoint cut this answer short."
    )


ECHO = {"error": {"message": f"Incorrect API key provided: {KEY}"}}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Raw(401, ECHO), "refused the key (HTTP 401 or 403). Check OPENAI_API_KEY"),
        (Raw(429, ECHO), "rate limiting this server (HTTP 429). Try again later"),
        (Raw(429, ECHO, [("retry-after", "120")]), "Try again in 120 s"),
        (Raw(429, {"error": {"code": "insufficient_quota"}}), "quota is used up"),
        (Raw(400, {"error": {"code": "context_length_exceeded"}}), "too long for the model"),
        (Raw(400, {"error": {"message": "tiny does not support tools"}}), "cannot call tools"),
        (Raw(404, ECHO), "(HTTP 404). Check LLM_MODEL (scripted) and OPENAI_BASE_URL"),
        (Raw(500, ECHO), "answered HTTP 500"),
        (Raw(307, b"", [("location", f"/{KEY}")]), "Set OPENAI_BASE_URL to the final address"),
        (Raw(200, b"<html>Sign in</html>"), "HTML page"),
        (Raw(200, b'{"choices": [{"mess'), "incomplete or invalid"),
        *(
            (Raw(200, body), "not a chat completion")
            for body in (ECHO, [], {"choices": []}, {"choices": [1]})
        ),
        (says(42), "not a chat completion"),
        (says("", tool_calls="calculate"), "not a chat completion"),
        (says(" "), "gave an empty answer"),
        (says("<think>Six", "length"), "cut off before it answered"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.status,
)
def test_an_endpoint_failure_names_its_cause_and_not_the_key(ask, reply, cause):
    text = failure(ask(calls(MULTIPLY), reply))
    assert cause in text
    assert text.endswith("Calls made: calculate (1).")
    assert KEY not in text


NEEDS_A_FIELD = "Function tools need reasoning_effort set to 'none'."


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": NEEDS_A_FIELD, "type": "invalid_request_error"}},
        {"error": NEEDS_A_FIELD},
        {"object": "error", "message": NEEDS_A_FIELD},
        [{"error": {"message": NEEDS_A_FIELD}}],
        {"detail": [{"msg": NEEDS_A_FIELD.replace(" ", "\n\x1b")}]},
    ],
)
def test_the_endpoints_own_reason_is_shown_and_the_models_name_is_not_blamed(ask, body):
    text = failure(ask(Raw(400, body)))
    assert text.endswith(f'MCP_HUB_AGENT_EXTRA_BODY. It said: "{NEEDS_A_FIELD}"')
    assert not messages.says(text, "agent.wrong_model_or_url")
    assert "LLM_MODEL" not in text


@pytest.mark.parametrize("echo", [KEY, f"'{KEY[:12]}...'", f"sk-***{KEY[-4:]}.", f"key={KEY[5:]}"])
def test_a_reason_keeps_no_part_of_the_key(ask, echo):
    assert failure(ask(Raw(400, {"error": f"Bad {echo} given"}))).endswith('It said: "Bad [hidden] given"')


def test_a_passing_429_is_retried(ask):
    assert ask(Raw(429, ECHO, [("retry-after", "0")]), says("42")).structured_content["answer"] == "42"


def test_a_key_echoed_in_a_good_reply_is_masked(ask):
    escaped = '{"expression": "\\u0073' + KEY[1:] + '"}'
    result = ask(calls((KEY, KEY), ("calculate", escaped)), says(f"Your key is {KEY}."))
    assert result.structured_content["answer"] == "Your key is [OPENAI_API_KEY]."
    assert KEY not in result.model_dump_json()


@pytest.mark.parametrize("question", ["", " \n", "?" * 8001], ids=len)
def test_a_bad_question_never_reaches_the_model(ask, model, question):
    assert "Bad argument question" in failure(ask(says("42"), question=question))
    assert not model.requests


async def test_questions_run_side_by_side_and_apart(model, product):
    everyone = threading.Barrier(6, timeout=PATIENCE)

    def echo(body):
        everyone.wait()
        return says(" ".join(message["content"] for message in body["messages"][1:]))

    model.script(echo)
    async with connected(product.url + "/mcp") as client:
        results = await asyncio.gather(*(client.call_tool("ask_agent", {"question": n}) for n in "abcdef"))
    assert [result.structured_content["answer"] for result in results] == list("abcdef")


@pytest.mark.parametrize("transport", ["sse", "mcp-2026"])
async def test_cancelling_hangs_up_on_the_model(transport, model, product):
    path, mode = TRANSPORTS[transport]
    model.script(SILENCE)
    async with connected(product.url + path, mode=mode) as client:
        # On /mcp only a call that asks for progress is a stream, whose end the server notices.
        call = client.call_tool("ask_agent", {"question": "Still there?"}, progress_callback=AsyncMock())
        asking = asyncio.create_task(call)
        await asyncio.to_thread(eventually, lambda: model.requests)
        asking.cancel()
        assert await asyncio.to_thread(model.hung_up.wait, 20)  # well before the agent's own deadline
