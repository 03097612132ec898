"""Points each back end at a scripted model, in a home folder of its own, as its user's settings would."""

import json
import os
from pathlib import Path

from scripted.web import Response, as_json

INSTALLED = Path(__file__).parents[2] / "target/agents"
PATH = f"{INSTALLED}/node_modules/.bin:{INSTALLED}/bin:{os.defpath}"
AGENTS = ["claude", "codex", "gemini", "opencode"]
LOGIN = "sk-ant-oat01-made-up-for-the-tests"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def sign_in(name, home, url):
    """Gives the variables that it needs."""
    match name:
        case "built-in":
            return {"ULTRA_MODEL": "compat/scripted", "ULTRA_BASE_URL": f"{url}/v1"}
        case "claude":
            quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
            return {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_OAUTH_TOKEN": LOGIN} | quiet
        case "codex":
            settings = f"""
                model_provider = "scripted"
                check_for_update_on_startup = false
                analytics.enabled = false
                features.plugins = false
                [model_providers.scripted]
                name = "scripted"
                base_url = "{url}/v1"
                wire_api = "responses"
                request_max_retries = 0
                stream_max_retries = 0
            """
            write(home / ".codex/config.toml", settings)
            return {}
        case "gemini":
            settings = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
            settings |= {
                "model": {"name": "gemini-3.8-flash"},
                "security": {"auth": {"selectedType": "gemini-api-key"}},
            }
            write(home / ".gemini/settings.json", settings)
            return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "made-up-for-the-tests"}
        case "opencode":
            model = {"cost": {"input": 1, "output": 2}, "limit": {"context": 100_000, "output": 1000}}
            provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": {"x": model}}
            # It would add the first key by itself.
            settings = {"$schema": "config.json", "model": "scripted/x", "provider": {"scripted": provider}}
            write(home / ".config/opencode/opencode.json", settings)
            # It would fetch a catalog of models, and packages for plug-ins.
            return {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_registry": url}


def used_up(name, renews):
    """What its provider answers when the allowance is used up. `renews` is in seconds since 1970."""
    match name:
        case "claude":
            error = {"type": "error", "error": {"type": "rate_limit_error", "message": "No more."}}
            limit = {"status": "rejected", "reset": renews, "representative-claim": "five_hour"}
            headers = {f"anthropic-ratelimit-unified-{key}": str(value) for key, value in limit.items()}
        case "codex":
            error = {"error": {"type": "usage_limit_reached", "resets_at": renews, "plan_type": "plus"}}
            limit = {"used-percent": 100, "window-minutes": 300, "reset-at": renews}
            headers = {f"x-codex-primary-{key}": str(value) for key, value in limit.items()}
        case "gemini":
            quota = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "PerDay"}]}
            error = {"code": 429, "message": "Quota exceeded", "status": "RESOURCE_EXHAUSTED", "details": [quota]}
            return as_json({"error": error}, 429)
    return Response(json.dumps(error).encode(), "application/json", 429, headers)
