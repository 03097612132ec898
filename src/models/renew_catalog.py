#!/usr/bin/env python3
"""Rewrites catalog.json, the table of models' prices and limits. Needs pip and npm.

The models, prices, limits and thinking levels come from pi-ai. LiteLLM adds flex, cache marks and more names for the
same models, and is a second opinion: where a provider's own prices differ, a line is printed. Settle it in
CORRECTIONS. Only data files are read; neither package is installed.
"""

import json
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Row = dict[str, Any]

TODAY = datetime.now(UTC).date().isoformat()
LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"]
# Each provider, with its prefix in LiteLLM's keys.
PROVIDERS = {"anthropic": "", "openai": "", "google": "gemini/", "openrouter": "openrouter/"}
# Research agents and batch variants take no ordinary chat request.
NOT_CHAT = re.compile(r"^deep-research|:batch$")

FLASH = {
    "price": {"input": 0.75, "output": 3.75, "cacheRead": 0.075},
    "later": {"from": "2027-01-01", "price": {"input": 1.5, "output": 7.5, "cacheRead": 0.15}},
}
CORRECTIONS: dict[str, Row] = {
    # Google's introductory prices end with 2026. LiteLLM has only the first price, and pi-ai only the second.
    "google/gemini-3.6-flash": FLASH,
    "google/gemini-3.7-flash": FLASH,
    "google/gemini-3.8-flash": FLASH,
    "google/gemini-flash-latest": FLASH,
    "google/gemini-robotics-er-2-preview": {
        "price": {"input": 1, "output": 5, "cacheRead": 0.1},
        "later": {"from": "2027-01-01", "price": {"input": 2, "output": 10, "cacheRead": 0.2}},
    },
    # Google serves and bills this name as 3.8 Flash since 2026-12-01 (genai-prices). It can't stop thinking (LiteLLM).
    "google/gemini-2.5-pro": FLASH | {"levels": ["minimal", "low", "medium", "high"]},
    # LiteLLM lacks this model, and genai-prices lists its flex price.
    "google/gemini-helium": {"flex": True},
    # pi-ai still has a promotion that ended on 2026-11-30. LiteLLM and genai-prices agree on this price.
    "openai/gpt-5.6-sol": {
        "price": {"input": 5, "output": 30, "cacheRead": 0.5, "cacheWrite": 6.25}
        | {"long": {"above": 272000, "input": 10, "output": 45, "cacheRead": 1, "cacheWrite": 12.5}}
    },
    # OpenRouter passes Google's price on, so the rise is taken to hold there too.
    "openrouter/google/gemini-3.6-flash": {"later": FLASH["later"]},
    "openrouter/google/gemini-3.7-flash": {"later": FLASH["later"]},
    "openrouter/google/gemini-3.8-flash": {"later": FLASH["later"]},
}


def fetch_pi(folder: Path) -> tuple[str, dict[str, list[Row]]]:
    # Without the tag, npm picks the newest version that the local Node can run.
    subprocess.run(["npm", "pack", "--silent", "@earendil-works/pi-ai@latest"], cwd=folder, check=True)
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:

        def read(name: str) -> Any:
            return json.load(archive.extractfile(f"package/{name}.json") or sys.exit(f"{name} is not a file"))

        apis = {provider: read(f"dist/providers/data/{provider}").values() for provider in PROVIDERS}
        models = {provider: [model for api in apis[provider] for model in api.values()] for provider in PROVIDERS}
        return read("package")["version"], models


def fetch_litellm(folder: Path) -> tuple[str, dict[str, Row]]:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*pip, "litellm"], cwd=folder, check=True)
    wheel = next(folder.glob("*.whl"))
    with zipfile.ZipFile(wheel) as archive:
        return wheel.name.split("-")[1], json.loads(archive.read("litellm/model_prices_and_context_window_backup.json"))


def rates(cost: Row) -> Row:
    found = {"input": cost["input"], "output": cost["output"]}
    if cost["cacheRead"] > 0:
        found["cacheRead"] = cost["cacheRead"]
    # A figure below the input price is a storage fee, and not what a written token costs.
    if cost["cacheWrite"] >= cost["input"] > 0:
        found["cacheWrite"] = cost["cacheWrite"]
    return found


def price(cost: Row) -> Row:
    if not (tiers := cost.get("tiers")):
        return rates(cost)
    # Several tiers become the dearest from the first threshold on, so that a cost limit still holds.
    above = min(tier["inputTokensAbove"] for tier in tiers)
    return rates(cost) | {"long": {"above": above} | rates(max(tiers, key=lambda tier: tier["input"]))}


def thinking(provider: str, model: Row, lite: Row) -> Row:
    if not model["reasoning"]:
        return {}
    # A null refuses a level. One that isn't named is accepted, up to `high`.
    named = model.get("thinkingLevelMap", {})
    levels = [level for level in LEVELS if named.get(level, level not in ("xhigh", "max"))]
    adaptive = model.get("compat", {}).get("forceAdaptiveThinking", False)
    if adaptive:  # Anthropic's efforts start at `low`.
        levels = [level for level in levels if level != "minimal"]
    if provider == "openai" and not named:
        levels = [level for level in levels if level in lite.get("reasoning_effort_levels", levels)]
    budget = (provider == "anthropic" and not adaptive) or (provider == "google" and not named)
    return {"thinking": "budget" if budget else "effort", "levels": levels} if levels else {}


def entry(provider: str, model: Row, lite: Row) -> Row:
    explicit = model.get("compat", {}).get("supportsExplicitPromptCacheMode")
    flags = {
        "flex": "input_cost_per_token_flex" in lite,
        "marks": provider == "openai" and (explicit or lite.get("supports_prompt_cache_breakpoint")),
        "blind": "image" not in model["input"],
    }
    # pi-ai may give the length from which the price rises.
    context = max(model["contextWindow"], lite.get("max_input_tokens", 0))
    row = {"context": context, "output": model["maxTokens"], "price": price(model["cost"])}
    return row | thinking(provider, model, lite) | {flag: True for flag, holds in flags.items() if holds}


def agrees(row: Row, lite: Row) -> bool:
    return all(abs(row["price"][it] - lite.get(f"{it}_cost_per_token", 0) * 1e6) < 1e-6 for it in ("input", "output"))


def catalog(pi: dict[str, list[Row]], litellm: dict[str, Row]) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for provider, prefix in PROVIDERS.items():
        for model in pi[provider]:
            name, key = model["id"], f"{provider}/{model['id']}"
            # A router's zero means that its price is unknown.
            unpriced = provider == "openrouter" and model["cost"]["output"] <= 0 and not re.search("[:/]free$", name)
            if model["type"] != "chat" or NOT_CHAT.search(name) or unpriced:
                continue
            lite = litellm.get(prefix + name, {})
            row = rows[key] = entry(provider, model, lite) | CORRECTIONS.get(key, {})
            # OpenRouter's prices move too often to compare.
            if lite and provider != "openrouter" and key not in CORRECTIONS and not agrees(row, lite):
                print(f"{key}: LiteLLM has another price than {row['price']}", file=sys.stderr)
            if "later" in row and row["later"]["from"] <= TODAY:
                row["price"] = row.pop("later")["price"]
    for key in sorted(CORRECTIONS.keys() - rows.keys()):
        print(f"{key}: gone, so remove its correction", file=sys.stderr)
    # pi-ai lacks most dated snapshots, and Mythos, which is Fable's twin. They count where the price is the same.
    for name, lite in litellm.items():
        provider = lite.get("litellm_provider")
        base = re.sub(r"-\d{4}-\d\d-\d\d$", "", name).replace("mythos", "fable")
        twin = rows.get(f"{provider}/{base}")
        if twin and lite.get("deprecation_date", "9999") > TODAY and agrees(twin, lite):
            rows.setdefault(f"{provider}/{name}", twin)
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        pi_version, pi = fetch_pi(Path(folder))
        litellm_version, litellm = fetch_litellm(Path(folder))
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(row)}" for key, row in sorted(catalog(pi, litellm).items()))
    sources = f"pi-ai {pi_version}, litellm {litellm_version}"
    text = f'{{"date": "{TODAY}", "sources": "{sources}", "models": {{\n{lines}\n}}}}\n'
    if len(text) >= 200_000:
        sys.exit("the catalog has outgrown 200 KB")
    Path(__file__).with_name("catalog.json").write_text(text)


if __name__ == "__main__":
    main()
