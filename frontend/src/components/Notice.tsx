// Messages that stand in a window.

import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";

import type { Listing } from "../pool/useListing";
import type { Tone } from "./Badge";

/** The server's messages put commands between backticks. */
export function Prose({ text }: { text: string }) {
  return (
    <>{text.split(/`(gpupool[^`]*)`/).map((part, number) => (number % 2 ? <code key={number}>{part}</code> : part))}</>
  );
}

export function Notice({ tone = "bad", children }: { tone?: Tone; children: ComponentChildren }) {
  return <p class={`notice ${tone}`}>{children}</p>;
}

export function Refused({ reason }: { reason: string }) {
  return (
    <p class="notice bad" role="alert">
      <strong>Refused: </strong>
      <Prose text={reason} />
    </p>
  );
}

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="empty">
      <Icon size={28} strokeWidth={1.5} />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

interface LoadedProps<Reply> {
  listing: Listing<Reply>;
  children: (data: Reply) => ComponentChildren;
}

export function Loaded<Reply>({ listing: { data, refusal }, children }: LoadedProps<Reply>) {
  if (refusal !== undefined) {
    return (
      <Notice>
        Not shown: <Prose text={refusal} />
      </Notice>
    );
  }
  return data === undefined ? <p class="empty">Loading…</p> : <>{children(data)}</>;
}
