import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  summary: string;
  children: ComponentChildren;
}

export function Section({ title, summary, children }: Props) {
  return (
    <section aria-label={title}>
      <header class="section-head">
        <h2>{title}</h2>
        <span class="muted">{summary}</span>
      </header>
      {children}
    </section>
  );
}
