// Ultra for Pi: the `run_workflow` tool and the `/ultra` command. `ultra setup pi` writes this folder.

import { join } from "node:path";
import type { Usage } from "@earendil-works/pi-ai";
import type { AgentToolResult, ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { showOverlay } from "./overlay.ts";
import { ask, runOptions, type Started, settingsOptions, start } from "./program.ts";
import { type Details, OVERLAY_KEY, plain, renderRun } from "./render.ts";

const TOOL = "run_workflow";
const USAGE = "run NAME TOKENS… [OPTIONS] | resume [RUN] [OPTIONS] | watch [RUN] | abort";

interface Description extends Pick<ToolDefinition, "description" | "parameters"> {
  workflows: string[];
  isStale: boolean;
}

/** The last line of a call has `texts`. */
interface Line {
  details?: Details;
  texts?: string[];
  isError?: boolean;
  usage?: Usage;
}

type Result = AgentToolResult<Details | undefined>;

export default async function ultra(pi: ExtensionAPI): Promise<void> {
  // A sub-agent can't start workflows of its own.
  if (process.env.ULTRA_PI_CHILD) return;
  try {
    register(pi, await ask<Description>(["describe"], process.cwd()));
  } catch (error) {
    // An extension that throws here would keep Pi from starting.
    pi.on("session_start", (_, ctx) => ctx.ui.notify(`Ultra is off: ${(error as Error).message}`, "warning"));
  }
}

function register(pi: ExtensionAPI, { description, parameters, workflows, isStale }: Description): void {
  const calls = new Set<Started>();
  let lastRun = "last";
  // Pi throws if a context is used after its session.
  let hasEnded = false;
  let sections: Promise<Record<string, string>> | undefined;

  async function call(
    request: object,
    ctx: ExtensionContext,
    show: (details: Details) => void,
    signal?: AbortSignal,
  ): Promise<Result> {
    let last: Line = {};
    const started = start<Line>(["call", ...runOptions(ctx)], ctx.cwd, (line) => {
      if (line.details && !last.details) lastRun = line.details.runId;
      if (line.details && !line.texts && !hasEnded) show(line.details);
      last = line;
    });
    calls.add(started);
    signal?.addEventListener("abort", started.stop);
    started.send(request);
    try {
      await started.ended;
    } catch (error) {
      const hint = last.details ? `; run ${last.details.runId} can be resumed` : "";
      throw new Error(`${(error as Error).message}${hint}`);
    } finally {
      calls.delete(started);
    }
    const { texts = [], details, isError, usage } = last;
    return { content: texts.map((text) => ({ type: "text", text })), details, isError, usage };
  }

  async function command(text: string, ctx: ExtensionContext): Promise<void> {
    const widget = `ultra-${Date.now()}`;
    const show = (details: Details): void => ctx.ui.setWidget(widget, (_, theme) => renderRun(details, false, theme));
    const result = await call({ command: text }, ctx, show).finally(() => ctx.ui.setWidget(widget, undefined));
    if (result.isError) throw new Error(textOf(result));
    if (!ctx.hasUI) console.log(result.details?.report);
    if (result.usage) pi.appendUsage({ kind: "ultra", provider: "ultra", model: "workflow", usage: result.usage });
    pi.sendMessage({ customType: "ultra", content: result.content, display: true, details: result.details });
  }

  const abortAll = (): void => {
    for (const started of calls) started.stop();
  };
  const report = (ctx: ExtensionContext) => (error: Error) => {
    if (hasEnded) return;
    if (ctx.hasUI) return ctx.ui.notify(plain(error.message).replace(/^error: /, ""), "error");
    console.error(plain(error.message));
  };
  const sectionsOf = (ctx: ExtensionContext): Promise<Record<string, string>> => {
    sections ??= ask<Record<string, string>>(["sections", ...settingsOptions(ctx)], ctx.cwd).catch((error: Error) => {
      sections = undefined;
      return { ultra_model_tiers: `Ultra's settings can't be read: ${error.message}` };
    });
    return sections;
  };

  pi.registerTool<typeof parameters, Details | undefined>({
    name: TOOL,
    label: "Workflow",
    description,
    promptSnippet: "Fan sub-agents out over many items, and join their typed results",
    parameters,
    // As text, a spec passes Pi's coercion and checks untouched, and gets Ultra's own diagnostics.
    prepareArguments(given) {
      const { spec, ...rest } = (given ?? {}) as { spec?: unknown };
      return spec == null ? rest : { ...rest, spec: typeof spec === "string" ? spec : JSON.stringify(spec, null, 2) };
    },
    execute: (_, tool, signal, onUpdate, ctx) =>
      call({ tool }, ctx, (details) => onUpdate?.({ content: [], details }), signal),
    renderCall(given, theme) {
      const { name, resume, spec } = (given ?? {}) as { name?: string; resume?: string; spec?: { name?: string } };
      const subject = plain(String(name ?? resume ?? spec?.name ?? ""));
      return new Text(`${theme.fg("toolTitle", theme.bold(TOOL))} ${theme.fg("accent", subject)}`, 0, 0);
    },
    renderResult: (result, { expanded }, theme) =>
      result.details?.rows ? renderRun(result.details, expanded, theme) : new Text(plain(textOf(result)), 0, 0),
  });

  pi.registerCommand("ultra", {
    description: USAGE,
    getArgumentCompletions: (typed) =>
      [...workflows.map((name) => `run ${name}`), "resume", "watch", "abort"]
        .filter((value) => value.startsWith(typed) && value !== typed)
        .map((value) => ({ value, label: value })),
    async handler(text, ctx) {
      const [verb, runId] = text.trim().split(/\s+/);
      if (verb === "abort") return calls.size > 0 ? abortAll() : ctx.ui.notify("No workflow is running here.");
      if (verb === "watch") return showOverlay(runId ?? lastRun, ctx).catch(report(ctx));
      if (verb !== "run" && verb !== "resume") return ctx.ui.notify(`/ultra ${USAGE}`);
      const done = command(text, ctx).catch(report(ctx));
      // A terminal holds back all that is typed until this returns, `/ultra abort` too.
      if (ctx.mode !== "tui") await done;
    },
  });
  pi.registerMessageRenderer<Details>(
    "ultra",
    ({ details }, { expanded }, theme) => details && renderRun(details, expanded, theme),
  );
  pi.registerShortcut(OVERLAY_KEY, {
    description: "Watch and steer the workflow's agents",
    handler: (ctx) => showOverlay(lastRun, ctx).catch(report(ctx)),
  });

  pi.on("resources_discover", () => ({ skillPaths: [join(import.meta.dirname, "ultra-authoring")] }));
  pi.on("session_start", (_, ctx) => {
    if (isStale) ctx.ui.notify("Ultra has changed. Run `ultra setup pi`, then `/reload`.", "warning");
    [sections, hasEnded] = [undefined, false];
    // They take a Pi process to find out, so they are ready before the first prompt is typed.
    if (pi.getActiveTools().includes(TOOL)) void sectionsOf(ctx);
  });
  pi.on("before_agent_start", async ({ systemPromptOptions }, ctx) => {
    if (pi.getActiveTools().includes(TOOL)) Object.assign(systemPromptOptions.sections, await sectionsOf(ctx));
  });
  pi.on("session_shutdown", () => {
    hasEnded = true;
    abortAll();
  });
}

function textOf({ content }: Result): string {
  return content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
}
