"""The official clients read what the scripted provider sends, and each event has their type for it."""

import json
from urllib.request import ProxyHandler, Request, build_opener

import anthropic
import openai
import pytest
from anthropic.types import RawMessageStreamEvent
from google import genai
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent

import samples
from scripted.limits import Limits
from scripted.prompt import Refusal
from scripted.provider import KEY
from scripted.script import SIGNATURE, Reply
from sdk_types import adapter, check_gemini, without

ARGUMENTS = {"path": "a.txt"}
REPLY = Reply(thinking="I should read it.", text="Reading it.", calls=[("read", ARGUMENTS)])


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def client_of(provider):
    if provider.name == "google":
        return genai.Client(
            vertexai=False, api_key=KEY, http_options={"base_url": provider.url, "api_version": "v1beta"}
        )
    kind = anthropic.Anthropic if provider.name == "anthropic" else openai.OpenAI
    return kind(api_key=KEY, base_url=provider.url, max_retries=0, _strict_response_validation=True)


def raw_events(provider, path):
    headers = {"x-api-key": KEY, "anthropic-version": "2023-06-01"}
    request = Request(provider.url + path, json.dumps(samples.streamed(provider.name)).encode(), headers)
    with build_opener(ProxyHandler({})).open(request) as response:
        events = [json.loads(line[6:]) for line in response if line.startswith(b"data: {")]
    assert events
    return events


def check_reply(kind, value):
    adapter(kind).validate_json(json.dumps(value), strict=True, extra="forbid")


def test_anthropic_reads_a_stream(serve):
    provider = serve("anthropic", lambda _: REPLY)
    with client_of(provider) as client, client.messages.stream(**samples.body("anthropic")) as stream:
        message = stream.get_final_message()
    thought, text, call = message.content
    assert (thought.thinking, thought.signature) == (REPLY.thinking, SIGNATURE)
    assert (text.text, call.input, message.usage.output_tokens) == (REPLY.text, ARGUMENTS, REPLY.tokens)
    for event in raw_events(provider, "/v1/messages"):
        if event["type"] != "ping":
            check_reply(RawMessageStreamEvent, event)


def test_openai_reads_a_stream(serve):
    provider = serve("openai", lambda _: REPLY)
    with client_of(provider) as client, client.responses.stream(**samples.body("openai")) as stream:
        response = stream.get_final_response()
    thought, _, call = response.output
    assert (thought.summary[0].text, response.output_text) == (REPLY.thinking, REPLY.text)
    assert (json.loads(call.arguments), response.usage.output_tokens) == (ARGUMENTS, REPLY.tokens)
    for event in raw_events(provider, "/responses"):
        check_reply(ResponseStreamEvent, event)


@pytest.mark.parametrize("name", ["compat", "openrouter"])
def test_openai_reads_a_chat_stream(serve, name):
    provider = serve(name, lambda _: REPLY)
    with client_of(provider) as client, client.chat.completions.stream(**samples.body(name)) as stream:
        completion = stream.get_final_completion()
    message = completion.choices[0].message
    assert (message.content, json.loads(message.tool_calls[0].function.arguments)) == (REPLY.text, ARGUMENTS)
    assert completion.usage.completion_tokens == REPLY.tokens
    for event in raw_events(provider, "/chat/completions"):
        if name == "openrouter":
            event.get("usage", {}).pop("cost", None)
            for choice in event["choices"]:
                choice["delta"] = without(choice["delta"], "reasoning", "reasoning_details")
        check_reply(ChatCompletionChunk, event)


def test_google_reads_a_stream(serve):
    provider = serve("google", lambda _: REPLY)
    with client_of(provider) as client:
        chunks = list(client.models.generate_content_stream(model=provider.kind.model, contents=samples.ASSIGNMENT))
    *texts, call = [part for chunk in chunks for part in chunk.parts]
    assert "".join(part.text for part in texts if part.thought) == REPLY.thinking
    assert "".join(part.text for part in texts if not part.thought) == REPLY.text
    assert (call.function_call.args, chunks[-1].usage_metadata.candidates_token_count) == (ARGUMENTS, REPLY.tokens)
    for event in raw_events(provider, f"/v1beta/models/{provider.kind.model}:streamGenerateContent?alt=sse"):
        check_gemini(genai.types.GenerateContentResponse, event)


@pytest.mark.parametrize("name", ["anthropic", "openai", "google"])
def test_each_client_lists_the_models(serve, name):
    provider = serve(name)
    with client_of(provider) as client:
        [model] = client.models.list()
    assert (model.name.removeprefix("models/") if name == "google" else model.id) == provider.kind.model


@pytest.mark.parametrize(
    ("name", "sdk", "header"),
    [("anthropic", anthropic, "anthropic-ratelimit-requests-limit"), ("openai", openai, "x-ratelimit-limit-requests")],
)
def test_a_refusal_is_read_as_a_rate_limit(serve, name, sdk, header):
    with client_of(serve(name, limits=Limits(requests_a_second=1 / 60))) as client:
        api = client.messages if name == "anthropic" else client.responses
        list(api.create(**samples.streamed(name)))
        with pytest.raises(sdk.RateLimitError) as refusal:
            api.create(**samples.streamed(name))
    headers = refusal.value.response.headers
    assert (headers[header], int(headers["retry-after"]) > 0) == ("1", True)


def one_of_each_outcome(serve, name):
    """Of a batch's three rows, one succeeds, one fails and one expires."""

    def script(_):
        if provider.answers:
            raise Refusal(400, "It is wrong.")
        return REPLY

    provider = serve(name, script)
    provider.batches.rows_before_expiry = 2
    return provider


def test_anthropic_reads_batches(serve):
    rows = [{"custom_id": it, "params": samples.body("anthropic")} for it in "abc"]
    with client_of(one_of_each_outcome(serve, "anthropic")) as client:
        batches = client.messages.batches
        first, second = batches.create(requests=rows), batches.create(requests=rows)
        assert batches.cancel(second.id).processing_status == "canceling"
        assert batches.retrieve(first.id).processing_status == "ended"
        assert [batch.id for batch in batches.list(limit=1)] == [second.id, first.id]
        results = {row.custom_id: row.result for row in batches.results(first.id)}
        assert {row.result.type for row in batches.results(second.id)} == {"canceled"}
    assert [results[it].type for it in "abc"] == ["succeeded", "errored", "expired"]
    assert results["a"].message.content[2].input == ARGUMENTS
    for result in results.values():
        check_reply(anthropic.types.messages.MessageBatchResult, result.to_dict(mode="json"))


def test_openai_reads_batches(serve):
    rows = [{"custom_id": it, "method": "POST", "url": "/v1/responses", "body": samples.body("openai")} for it in "abc"]
    with client_of(one_of_each_outcome(serve, "openai")) as client:
        file = client.files.create(file=("rows.jsonl", "\n".join(map(json.dumps, rows)).encode()), purpose="batch")
        fields = {"input_file_id": file.id, "endpoint": "/v1/responses", "completion_window": "24h"}
        first, second = client.batches.create(**fields, metadata={"a": "b"}), client.batches.create(**fields)
        assert client.batches.cancel(second.id).status == "cancelling"
        ended = client.batches.retrieve(first.id)
        assert [batch.id for batch in client.batches.list(limit=1)] == [second.id, first.id]
        [done] = map(json.loads, client.files.content(ended.output_file_id).iter_lines())
        expired, failed = map(json.loads, client.files.content(ended.error_file_id).iter_lines())
    assert (ended.status, ended.metadata) == ("expired", {"a": "b"})
    assert (expired["error"]["code"], failed["response"]["status_code"]) == ("batch_expired", 400)
    check_reply(Response, done["response"]["body"])
