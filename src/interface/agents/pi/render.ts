// What the person sees of a run: its agent rows, and then its report.

import { getMarkdownTheme, type Theme } from "@earendil-works/pi-coding-agent";
import { type Component, Container, Markdown, Spacer, Text, truncateToWidth } from "@earendil-works/pi-tui";

export const OVERLAY_KEY = "alt+u";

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
    whole.addChild(new Markdown(report, 0, 0, getMarkdownTheme()));
  }
  if (isExpanded && aggregate) {
    const { phaseResults, phaseFailures } = aggregate;
    whole.addChild(new Text(theme.fg("dim", plain(JSON.stringify({ phaseResults, phaseFailures }, null, 2))), 0, 1));
  }
  return whole;
}
