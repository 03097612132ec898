"""How the providers differ, under Ultra's names for them."""

from dataclasses import dataclass
from types import ModuleType

from . import anthropic_batches, chat, gemini, messages, openai_batches, openrouter, responses


@dataclass(frozen=True)
class Kind:
    format: ModuleType
    model: str
    key_variable: str
    url_variable: str
    # What follows the host in its base URL.
    root: str
    least_cached_tokens: int
    look_back: int = 1000
    limits_cache_reads: bool = True
    batch_api: type | None = None


KINDS = {
    "anthropic": Kind(
        messages,
        "claude-sonnet-5-5",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        "",
        512,
        look_back=20,
        limits_cache_reads=False,
        batch_api=anthropic_batches.Api,
    ),
    "openai": Kind(
        responses, "gpt-6.1-sol", "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1", 1024, batch_api=openai_batches.Api
    ),
    "google": Kind(gemini, "gemini-3.8-flash", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "", 4096),
    "openrouter": Kind(
        openrouter, "anthropic/claude-sonnet-5.5", "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "/v1", 512, look_back=20
    ),
    "compat": Kind(chat, "gpt-6.1-sol", "ULTRA_API_KEY", "ULTRA_BASE_URL", "/v1", 1024),
}
