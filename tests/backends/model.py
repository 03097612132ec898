"""A scripted model for any back end. It speaks each wire format, and takes whatever else an agent sends."""

import json
import re
import threading
from collections import defaultdict
from dataclasses import dataclass, replace

from harness import PATIENCE
from scripted import chat, gemini, messages, responses
from scripted.bill import Answer
from scripted.prompt import Block, Prompt
from scripted.script import Reply, submit
from scripted.web import Response, Server, as_json, as_stream

AGENT = re.compile(r'<assigned-to agent=\\"(\w+#\d+)\\"/>')
INPUT_TOKENS = 1000


@dataclass
class Held:
    """A reply that waits until the test releases it."""

    reply: Reply


@dataclass
class CutOff:
    """A reply that ends at the output limit, in Anthropic's or OpenAI's format."""

    reply: Reply


@dataclass
class Asked:
    headers: dict
    body: dict

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def tools(self):
        """Each format nests them in its own way."""

        def names(tools):
            for tool in tools:
                inner = tool.get("functionDeclarations") or tool.get("tools")
                yield from names(inner) if inner else [tool.get("function", tool).get("name") or tool["type"]]

        listed = [item for item in self.body.get("input", []) if item.get("type") == "additional_tools"]
        return set(names([*self.body.get("tools", []), *listed]))


class Model:
    """`script` has the replies to each agent or phase. The last repeats, and without any an agent submits `{}`."""

    def __init__(self):
        self.script = {}
        self.asked = defaultdict(list)
        self.answers = []
        self.released = threading.Event()
        self.server = Server(self.respond)
        self.url = self.server.url

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.released.set()
        self.server.stop()

    def respond(self, request):
        wire = next((it for it in [messages, responses, chat, gemini] if re.fullmatch(it.ROUTE, request.path)), None)
        if not wire or request.method != "POST":
            return as_json({"error": {"message": "There is nothing here."}}, 404)
        asked = Asked({name.lower(): value for name, value in request.headers.items()}, request.json())
        agent = (AGENT.findall(asked.text) or ["other#0"])[0] if asked.tools else "other#0"
        self.asked[agent].append(asked)
        default = Reply(text="Hello") if agent == "other#0" else submit({})
        replies = self.script.get(agent) or self.script.get(agent.split("#")[0]) or [default]
        reply = replies[min(len(self.asked[agent]), len(replies)) - 1]
        if isinstance(reply, Held):
            self.released.wait(PATIENCE)
            reply = reply.reply
        if isinstance(reply, Response):
            return reply
        is_cut_off = isinstance(reply, CutOff)
        reply = reply.reply if is_cut_off else reply
        calls = [(as_declared(name, asked.tools), arguments) for name, arguments in reply.calls]
        name = asked.body.get("model") or re.fullmatch(wire.ROUTE, request.path)[1]
        prompt = Prompt(name, [Block("user", "", INPUT_TOKENS)], f'<assigned-to agent="{agent}"/>', 0, [])
        self.answers.append(Answer(len(self.answers), prompt, replace(reply, calls=calls), "standard"))
        events = list(wire.events(self.answers[-1]))
        if is_cut_off and wire is messages:
            events[-2]["delta"]["stop_reason"] = "max_tokens"
        elif is_cut_off:
            events[-1]["type"] = "response.incomplete"
            events[-1]["response"] |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        return as_stream(events)


def as_declared(name, tools):
    """An agent puts its own prefix before the name of a tool that Ultra serves."""
    return next((tool for tool in tools if tool.endswith(f"ultra_{name}") or tool.endswith(f"ultra__{name}")), name)
