// Calls `ultra pi …`. mod.rs has the other side.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionContext, getAgentDir, parseArgs } from "@earendil-works/pi-coding-agent";

export interface Started {
  send(message: object): void;
  /** Closes its input, which it takes as the order to stop. */
  stop(): void;
  /** Fails with what it said, unless it ends well. */
  ended: Promise<void>;
}

/** Each line that it prints is one JSON value. */
export function start<Line>(args: string[], cwd: string, onLine: (line: Line) => void): Started {
  const { program } = JSON.parse(readFileSync(join(import.meta.dirname, "ultra.json"), "utf8"));
  const env = { ...process.env, PI_CODING_AGENT_DIR: getAgentDir() };
  const child: ChildProcessWithoutNullStreams = spawn(program, ["pi", ...args], { cwd, env });
  let [partial, said] = ["", ""];
  // `readline` would also split at U+2028.
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    const lines = text.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) onLine(JSON.parse(line));
  });
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    said += text;
  });
  child.stdin.on("error", () => {});
  const ended = new Promise<void>((resolve, reject) => {
    child.on("error", () => reject(new Error(`${program} can't be run; install Ultra and run \`ultra setup pi\``)));
    child.on("close", (status) => (status === 0 ? resolve() : reject(new Error(said.trim() || "Ultra was killed"))));
  });
  const wellFormed = (_: string, value: unknown): unknown => (typeof value === "string" ? value.toWellFormed() : value);
  return {
    send: (message) => child.stdin.write(`${JSON.stringify(message, wellFormed)}\n`),
    stop: () => child.stdin.end(),
    ended,
  };
}

export async function ask<Answer>(args: string[], cwd: string): Promise<Answer> {
  const answers: Answer[] = [];
  await start<Answer>(args, cwd, (answer) => answers.push(answer)).ended;
  return answers[0];
}

export function settingsOptions(ctx: ExtensionContext): string[] {
  return ["--backend=pi", `--pi-trust=${ctx.isProjectTrusted()}`];
}

/** Sub-agents get this session's trust, model and extension flags. */
export function runOptions(ctx: ExtensionContext): string[] {
  const flags = [...parseArgs(process.argv.slice(2)).unknownFlags];
  return [
    ...settingsOptions(ctx),
    ...(ctx.model ? [`--model=${ctx.model.provider}/${ctx.model.id}`] : []),
    ...flags.map(([name, value]) => (value === true ? `--pi-flag=${name}` : `--pi-flag=${name}=${value}`)),
  ];
}
