"""Checks bodies and events against the official SDKs' types. Nothing is converted, and no unknown key passes."""

import json
import warnings
from collections.abc import Iterable
from functools import cache

from anthropic.types.beta import message_create_params
from google.genai import types as genai
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from pydantic import BaseModel, TypeAdapter


class GeminiRequest(BaseModel):
    """The SDK has types for the parts of a body, and none for the whole."""

    contents: list[genai.Content]
    systemInstruction: genai.Content | None = None
    tools: list[genai.Tool] | None = None
    toolConfig: genai.ToolConfig | None = None
    generationConfig: genai.GenerationConfig | None = None
    safetySettings: list[genai.SafetySetting] | None = None
    serviceTier: genai.ServiceTier | None = None


# An adapter must outlive the walk over its result.
adapter = cache(TypeAdapter)


def check(kind, value):
    walk(adapter(kind).validate_python(value, strict=True, extra="forbid"))


def walk(value):
    """A field of the type `Iterable` is only checked as it is read."""
    if isinstance(value, dict):
        value = value.values()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | BaseModel):
        for inner in value:
            walk(inner)


def check_gemini(kind, value):
    """The SDK would take snake case, and only warns of an unknown member of an enum."""
    with warnings.catch_warnings(action="error"):
        kind.model_validate_json(json.dumps(value), strict=True, extra="forbid", by_alias=True, by_name=False)


def without(value, *keys):
    return {key: inner for key, inner in value.items() if key not in keys}


def as_plain_chat(body):
    """Takes out the fields that OpenRouter adds to Chat Completions, each only where it belongs."""
    messages = [without(message, "reasoning", "reasoning_details") for message in body["messages"]]
    for message in messages:
        if isinstance(message.get("content"), list):
            message["content"] = [without(part, "cache_control") for part in message["content"]]
    return without(body, "cache_control", "reasoning", "session_id", "usage") | {"messages": messages}


def check_request(provider_name, body):
    match provider_name:
        case "anthropic":
            check(message_create_params.MessageCreateParamsStreaming, body)
        case "openai":
            check(response_create_params.ResponseCreateParamsStreaming, body)
        case "google":
            check_gemini(GeminiRequest, body)
        case "openrouter":
            check(completion_create_params.CompletionCreateParamsStreaming, as_plain_chat(body))
        case _:
            check(completion_create_params.CompletionCreateParamsStreaming, body)
