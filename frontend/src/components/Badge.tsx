import type { ComponentChildren } from "preact";

export type Tone = "neutral" | "good" | "busy" | "warn" | "bad";

interface Props {
  tone?: Tone;
  dot?: boolean;
  children: ComponentChildren;
}

export function Badge({ tone = "neutral", dot = false, children }: Props) {
  return <span class={`badge ${tone}${dot ? " dot" : ""}`}>{children}</span>;
}
