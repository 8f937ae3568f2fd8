// Short messages above the taskbar.

import { signal } from "@preact/signals";
import { X } from "lucide-preact";

import type { Tone } from "./Badge";
import { Prose } from "./Notice";

const MOST_SHOWN = 3;
const SHOWN_MS = 6000;

interface Toast {
  key: number;
  tone: Tone;
  text: string;
  title?: string;
}

const toasts = signal<Toast[]>([]);
let made = 0;

/** One with a title answers what the user did. It stays until it is dismissed, and no news displaces it. */
export function toast(tone: Tone, text: string, title?: string): void {
  const key = (made += 1);
  const alike = toasts.peek().filter((each) => Boolean(each.title) === Boolean(title));
  const displaced = alike.filter((each, number) => each.text === text || number <= alike.length - MOST_SHOWN);
  toasts.value = [...toasts.peek().filter((each) => !displaced.includes(each)), { key, tone, text, title }];
  if (!title) setTimeout(dismiss, SHOWN_MS, key);
}

function dismiss(key: number): void {
  toasts.value = toasts.value.filter((each) => each.key !== key);
}

export function Toasts() {
  return (
    <div class="toasts" aria-live="polite">
      {toasts.value.map(({ key, tone, text, title }) => (
        <div key={key} class={`toast ${tone}`} role={title ? "alert" : undefined}>
          <p>
            {title && <strong>{title}: </strong>}
            <Prose text={text} />
          </p>
          <button class="quiet icon" aria-label="Dismiss" onClick={() => dismiss(key)}>
            <X size={15} />
          </button>
        </div>
      ))}
    </div>
  );
}
