// A window for `ultra watch`. Ultra draws each frame, and reads each key.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { decodePrintableKey, parseKey, truncateToWidth } from "@earendil-works/pi-tui";
import { start } from "./program.ts";

const [PASTE_START, PASTE_END] = ["\x1b[200~", "\x1b[201~"];

function inputOf(data: string): object {
  if (data.startsWith(PASTE_START)) return { paste: data.slice(PASTE_START.length).replace(PASTE_END, "") };
  const text = /^\P{Cc}+$/u.test(data) ? data : decodePrintableKey(data);
  return text ? { text } : { key: parseKey(data) ?? "" };
}

export async function showOverlay(runId: string, ctx: ExtensionContext): Promise<void> {
  if (ctx.mode !== "tui") throw new Error(`The overlay needs a terminal; try \`ultra watch ${runId}\``);
  const failure = await ctx.ui.custom<Error | undefined>(
    (tui, theme, _, done) => {
      let [frame, size]: [string[], string] = [[], ""];
      const view = start<string[]>(["overlay", "--", runId], ctx.cwd, (lines) => {
        frame = lines;
        tui.requestRender();
      });
      view.ended.then(() => done(undefined), done);
      const border = (text: string): string => theme.fg("border", text);
      return {
        render(width: number): string[] {
          const inner = [Math.max(width - 4, 1), Math.max(tui.terminal.rows - 4, 4)];
          if (size !== `${inner}`) view.send({ size: inner });
          size = `${inner}`;
          const rule = "─".repeat(inner[0] + 2);
          const lines = frame.map(
            (line) => `${border("│")} ${truncateToWidth(line, inner[0], "", true)} ${border("│")}`,
          );
          return [border(`╭${rule}╮`), ...lines, border(`╰${rule}╯`)];
        },
        handleInput: (data: string): void => view.send(inputOf(data)),
        invalidate(): void {},
        dispose: view.stop,
      };
    },
    { overlay: true, overlayOptions: { width: "100%", margin: 1 } },
  );
  if (failure) throw failure;
}
