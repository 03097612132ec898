// Loaded by each Pi child. It stops Pi after every reply and every tool's result, and asks Ultra what to do.
// It decides nothing. The other side of each question is in protocol.rs.

import {
  type Api,
  type AssistantMessage,
  isContextOverflow,
  type Model,
  type ToolResultMessage,
} from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";

type Declaration = Pick<ToolDefinition, "name" | "description" | "parameters"> & { strict: boolean };

interface Setup {
  declare: Declaration[];
  activate: string[];
  instructions: string;
  contextFiles: [string, string][];
  keyVariables: string[];
  /** What stands in for a key in all that the model reads. */
  mask: string;
}

interface Verdict {
  keep: boolean;
  declare: Declaration[];
  /** Notes that stand in for tools' results from now on, by their number. */
  replace?: Record<number, string>;
}

interface Output {
  text: string;
  isError: boolean;
  image: { mimeType: string; data: string } | null;
}

/** What was seen of the request under way, and Pi's message won't have. */
interface Exchange {
  argumentsByIndex: string[];
  status?: number;
  headers?: Record<string, string>;
  refusal: string;
  rawUsage?: object;
}

const OUTPUT = "structured_output";
const RESEND = "ultra-resend";

/** A dialog is the one way in which an extension can wait for its RPC client. */
async function ask<Answer>(ctx: ExtensionContext, question: object): Promise<Answer> {
  const wellFormed = (_: string, value: unknown): unknown => (typeof value === "string" ? value.toWellFormed() : value);
  const answer = await ctx.ui.input("ultra", JSON.stringify(question, wellFormed));
  // Without Ultra, Pi must not go on and spend.
  return answer === undefined ? new Promise<never>(() => {}) : JSON.parse(answer);
}

function describe(message: AssistantMessage, { argumentsByIndex, ...seen }: Exchange): object {
  const { content, usage, stopReason, rawStopReason, errorMessage } = message;
  return {
    text: content.map((part) => (part.type === "text" ? part.text : "")).join(""),
    thinking: content.map((part) => (part.type === "thinking" ? part.thinking : "")).join(""),
    // Pi's parsed arguments are repaired and rounded, so the text that the model wrote goes first.
    calls: content.flatMap((part, index) =>
      part.type === "toolCall"
        ? [{ tool: part.name, arguments: argumentsByIndex[index]?.trim() || JSON.stringify(part.arguments) }]
        : [],
    ),
    isOverflow: isContextOverflow(message),
    ...{ usage, stopReason, rawStopReason, errorMessage, ...seen },
  };
}

/** For Ultra to hide. A login is renewed, or a key's command run, only for the model in use. */
async function keysOf({ model, modelRegistry: registry }: ExtensionContext): Promise<string[]> {
  const samples = [...new Map(registry.getAvailable().map((it) => [it.provider, it])).values()];
  const isAtHand = (it: Model<Api>): boolean =>
    !registry.isUsingOAuth(it) && registry.getProviderAuthStatus(it.provider).source !== "models_json_command";
  const models = [...samples.filter(isAtHand), ...(model ? [model] : [])];
  const found = await Promise.all(models.map((it) => registry.getApiKeyAndHeaders(it)));
  return found.flatMap((auth) => {
    if (!auth.ok) return [];
    const headers = Object.entries(auth.headers ?? {}).filter(([name]) => /key|auth|token|secret/i.test(name));
    return [auth.apiKey, ...headers.map(([, value]) => value?.replace(/^Bearer /, ""))].flatMap((key) => key ?? []);
  });
}

export default function bridge(pi: ExtensionAPI): void {
  let setup: Setup | undefined;
  let exchange: Exchange = { argumentsByIndex: [], refusal: "" };
  const replaced: Record<number, string> = {};
  const hiddenKeys: Record<string, string> = {};

  /** The arguments of the last reply's calls, by id. */
  const written = new Map<string, string>();

  // Ultra runs these tools, inside Pi's call, so that other extensions can still block them or change their results.
  const declare = ({ strict, ...tool }: Declaration): void =>
    pi.registerTool({
      ...tool,
      label: tool.name,
      exposure: tool.name === OUTPUT ? "model-only" : undefined,
      executionMode: "sequential",
      constrainedSampling: strict && { type: "json_schema", strict: "prefer" },
      execute: async (id, parameters, _signal, _onUpdate, ctx) => {
        if (tool.name === OUTPUT) return { content: [], details: undefined };
        const given = JSON.stringify(parameters);
        const call = { tool: tool.name, changedArguments: given === written.get(id) ? null : given };
        const { text, image, isError } = await ask<Output>(ctx, { call });
        const images = image ? [{ type: "image" as const, ...image }] : [];
        return { content: [{ type: "text", text }, ...images], details: undefined, isError };
      },
    });

  const onReply = async (message: AssistantMessage, ctx: ExtensionContext): Promise<AssistantMessage> => {
    const verdict = await ask<Verdict>(ctx, { reply: describe(message, exchange) });
    verdict.declare.forEach(declare);
    Object.assign(replaced, verdict.replace);
    written.clear();
    for (const part of message.content) {
      if (part.type === "toolCall") written.set(part.id, JSON.stringify(part.arguments));
    }
    for (const name of setup?.keyVariables ?? []) {
      const key = process.env[name];
      if (key !== undefined) hiddenKeys[name] = key;
      delete process.env[name];
    }
    // Pi leaves a failed reply out of its requests, and these words give it no reason to retry.
    return verdict.keep ? message : { ...message, content: [], stopReason: "error", errorMessage: "discarded" };
  };

  const onResult = async (message: ToolResultMessage, ctx: ExtensionContext): Promise<ToolResultMessage> => {
    const text = message.content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
    const output = await ask<Output>(ctx, { result: { text, isError: message.isError } });
    const images = message.content.filter((it) => it.type === "image");
    return { ...message, isError: output.isError, content: [{ type: "text", text: output.text }, ...images] };
  };

  if (process.env.ULTRA_PI_COMPAT) {
    pi.registerProvider("compat", JSON.parse(process.env.ULTRA_PI_COMPAT));
    delete process.env.ULTRA_PI_COMPAT;
    // Only the server knows how much its model can write.
    pi.on("before_provider_request", ({ payload }, ctx) =>
      ctx.model?.provider === "compat" ? { ...(payload as object), max_completion_tokens: undefined } : undefined,
    );
  }

  pi.registerCommand("ultra-bridge", {
    handler: async (_, ctx) => {
      await Promise.allSettled(pi.getPendingNamespaces().map((it) => it.ready));
      const active = pi.getActiveTools();
      const tools = pi.getAllTools().map(({ name, description, parameters, sourceInfo }) => {
        return { name, description, parameters, owner: sourceInfo.path, isActive: active.includes(name) };
      });
      const model = ctx.model && `${ctx.model.provider}/${ctx.model.id}`;
      setup = await ask<Setup>(ctx, { ready: { model, tools, keys: await keysOf(ctx) } });
      setup.declare.forEach(declare);
      pi.setActiveTools(setup.activate);
    },
  });

  pi.registerCommand(RESEND, {
    handler: async () => pi.sendMessage({ customType: RESEND, content: "", display: false }, { triggerTurn: true }),
  });
  pi.on("context", ({ messages }, ctx) => {
    let results = 0;
    const sent = messages
      .filter((message) => message.role !== "custom" || message.customType !== RESEND)
      .map((message) => {
        if (message.role !== "toolResult") return message;
        const text = replaced[results++];
        return text === undefined ? message : { ...message, content: [{ type: "text" as const, text }] };
      });
    // Another extension may have replaced the whole system prompt.
    const content = setup?.instructions ?? "";
    return {
      messages: ctx.getSystemPrompt().includes(content) ? sent : [{ role: "user", content, timestamp: 0 }, ...sent],
    };
  });

  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    options.sections.workflow = setup?.instructions ?? "";
    options.contextFiles = setup?.contextFiles.map(([path, content]) => ({ path, content })) ?? [];
  });

  pi.on("tool_call", ({ toolName, input }) => {
    if (!setup || setup.declare.some((it) => it.name === toolName)) return undefined;
    const reason = `It didn't run: \`${setup.mask}\` stands for a key that you can't see, and would replace it.`;
    return JSON.stringify(input).includes(setup.mask) ? { block: true, reason } : undefined;
  });

  // Both would send requests that no limit counts.
  pi.on("session_before_compact", () => ({ cancel: true }));
  pi.on("cache_warming_decision", () => ({ action: "stop" }));

  // Keys are out of the environment from a reply until its turn ends, which is when tools run.
  pi.on("turn_end", () => {
    Object.assign(process.env, hiddenKeys);
    exchange = { argumentsByIndex: [], refusal: "" };
  });
  pi.on("after_provider_response", ({ status, headers }) => {
    Object.assign(exchange, { status, headers });
  });
  pi.on("provider_stream_event", ({ data }) => {
    const event = data as {
      type?: string;
      delta?: string;
      usage?: object;
      choices?: { delta?: { refusal?: string } }[];
    };
    exchange.rawUsage = event.usage ?? exchange.rawUsage;
    exchange.refusal +=
      (event.type === "response.refusal.delta" ? event.delta : event.choices?.[0]?.delta?.refusal) ?? "";
  });
  pi.on("message_update", ({ assistantMessageEvent: event }) => {
    if (event.type !== "toolcall_delta") return;
    exchange.argumentsByIndex[event.contentIndex] = (exchange.argumentsByIndex[event.contentIndex] ?? "") + event.delta;
  });
  pi.on("message_end", async ({ message }, ctx) => {
    if (message.role === "assistant") return { message: await onReply(message, ctx) };
    return message.role === "toolResult" ? { message: await onResult(message, ctx) } : undefined;
  });
}
