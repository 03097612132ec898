"""The smallest request of each format, written by hand."""

ASSIGNMENT = '<assignment>Label it.\n<assigned-to agent="first#0"/>\n</assignment>'


def body(name, text=ASSIGNMENT):
    messages = [{"role": "user", "content": [{"type": "text", "text": text}]}]
    return {
        "anthropic": {"model": "claude-sonnet-5-5", "max_tokens": 100, "messages": messages},
        "openai": {
            "model": "gpt-6.1-sol",
            "input": [{"role": "user", "content": [{"type": "input_text", "text": text}]}],
        },
        "google": {"contents": [{"role": "user", "parts": [{"text": text}]}]},
        "openrouter": {"model": "anthropic/claude-sonnet-5.5", "messages": messages},
        "compat": {"model": "gpt-6.1-sol", "messages": messages},
    }[name]


def streamed(name, text=ASSIGNMENT):
    return body(name, text) | ({} if name == "google" else {"stream": True})
