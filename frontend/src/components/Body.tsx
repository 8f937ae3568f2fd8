import type { ComponentChildren } from "preact";

/** The part of a window that scrolls. It takes the focus, so that keys scroll it too. */
export function Body({ children }: { children: ComponentChildren }) {
  return (
    <div class="body" tabIndex={0}>
      {children}
    </div>
  );
}
