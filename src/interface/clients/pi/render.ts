// What the person sees of a run: its agent rows, and then its report.

import { getMarkdownTheme, type Theme } from "@earendil-works/pi-coding-agent";
import { type Component, Container, Markdown, Spacer, Text, truncateToWidth } from "@earendil-works/pi-tui";

export const OVERLAY_KEY = "alt+u";
const FOLDED = { lines: 100, characters: 20_000 };

export interface Details {
  runId: string;
  rows: string[];
  warnings: string | null;
  /** Markdown, once the run has ended. */
  report?: string;
  aggregate?: { phaseResults: object; phaseFailures: object } | null;
}

/** A model's text must not move the cursor. */
export function plain(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, "");
}

export function renderRun(
  { rows, warnings, report, aggregate }: Details,
  isExpanded: boolean,
  theme: Theme,
): Component {
  const whole = new Container();
  const hint = theme.fg("dim", `${OVERLAY_KEY} shows transcripts${report === undefined ? ", and steers" : ""}`);
  if (warnings) whole.addChild(new Text(theme.fg("warning", plain(warnings)), 0, 0));
  whole.addChild({
    render: (width: number): string[] => [...rows, hint].map((row) => truncateToWidth(row, width, "…")),
    invalidate(): void {},
  });
  if (report !== undefined) {
    whole.addChild(new Spacer(1));
    whole.addChild(renderReport(report, isExpanded, theme));
  }
  if (isExpanded && aggregate) {
    const { phaseResults, phaseFailures } = aggregate;
    whole.addChild(new Text(theme.fg("dim", plain(JSON.stringify({ phaseResults, phaseFailures }, null, 2))), 0, 1));
  }
  return whole;
}

function renderReport(report: string, isExpanded: boolean, theme: Theme): Component {
  const shown = isExpanded ? report : report.slice(0, FOLDED.characters);
  const markdown = new Markdown(shown, 0, 0, getMarkdownTheme());
  return {
    render(width: number): readonly string[] {
      const lines = markdown.render(width);
      if (isExpanded || (shown === report && lines.length <= FOLDED.lines)) return lines;
      return [...lines.slice(0, FOLDED.lines), truncateToWidth(theme.fg("dim", "… ctrl+o shows the rest"), width)];
    },
    invalidate: (): void => markdown.invalidate(),
  };
}
