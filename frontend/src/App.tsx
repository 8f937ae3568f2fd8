// The whole page: the desk, the taskbar, and what floats above them.

import { Unplug } from "lucide-preact";
import { useEffect } from "preact/hooks";

import { DragLabel } from "./actions/DragLabel";
import { Dialogs, hasQuestion } from "./components/dialogs";
import { Toasts } from "./components/toasts";
import { Desk } from "./desk/Desk";
import { isRestored } from "./desk/layout";
import { isSearching, Search } from "./desk/Search";
import { Taskbar } from "./desk/Taskbar";
import { cycle } from "./desk/windows";
import { connection, isLive, user } from "./pool/store";

export function App() {
  useEffect(() => {
    addEventListener("keydown", onShortcut);
    // Later, since nothing has the focus either while it is on its way from one element to another.
    const watcher = new MutationObserver(() => setTimeout(catchFocus));
    watcher.observe(document.body, { childList: true, subtree: true });
    return () => {
      removeEventListener("keydown", onShortcut);
      watcher.disconnect();
    };
  }, []);

  if (!user.value || !isRestored.value) {
    return (
      <main class="starting" aria-live="polite">
        <h1 class="brand">
          <img src="/static/panel/icon.svg" alt="" width={28} height={28} />
          gpupool
        </h1>
        <p class="muted">
          {connection.value === "lost" ? "The server's websocket does not answer. Trying again…" : "Connecting…"}
        </p>
      </main>
    );
  }
  return (
    <div class={isLive.value ? "screen" : "screen stale"}>
      <main>
        <h1 class="unseen">gpupool</h1>
        <Desk />
        <Toasts />
      </main>
      {!isLive.value && (
        <p class="lost" role="alert">
          <Unplug size={16} />
          <span>
            <strong>The connection to the server is lost.</strong> What you see is out of date. Reconnecting…
          </span>
        </p>
      )}
      <Taskbar />
      <Search />
      <Dialogs />
      <DragLabel />
    </div>
  );
}

function onShortcut(event: KeyboardEvent): void {
  if (hasQuestion()) return;
  // A password manager's made-up events have no key.
  if ((event.ctrlKey || event.metaKey) && /^k$/i.test(event.key)) isSearching.value = !isSearching.value;
  else if (event.key === "F6" && !isSearching.value) cycle(event.shiftKey ? -1 : 1);
  else return;
  event.preventDefault();
}

/** When what had the focus leaves the page, as a killed session's button does, its window takes it. */
function catchFocus(): void {
  if (document.activeElement !== document.body || document.querySelector("dialog[open], :popover-open")) return;
  document.querySelector<HTMLElement>(".window.active")?.focus({ preventScroll: true });
}
