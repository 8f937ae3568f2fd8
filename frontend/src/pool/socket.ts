// Keeps the store fed from the server's websocket, and reconnects for as long as it takes.

import { goToSignIn } from "./api";
import { apply, connection } from "./store";
import type { Update } from "./types";

const SIGNED_OUT = 4401;
// A message comes each second. A dead link can look open for minutes, so silence counts as a loss.
const SILENCE_MS = 5000;
// A large pool's snapshot takes a while on a slow link.
const SNAPSHOT_MS = 30_000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 3000;

export function connect(retryMs = FIRST_RETRY_MS): void {
  const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/ws/feed`);
  let watchdog = setTimeout(startOver, SILENCE_MS);
  let heardAt = Infinity;
  let leastDelay = Infinity;

  function allow(ms: number): void {
    clearTimeout(watchdog);
    watchdog = setTimeout(startOver, ms);
  }

  // Timers stand still while a laptop sleeps.
  function checkOnWaking(): void {
    if (Date.now() - heardAt > SILENCE_MS) startOver();
  }

  function startOver(): void {
    clearTimeout(watchdog);
    document.removeEventListener("visibilitychange", checkOnWaking);
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
    connection.value = "lost";
    setTimeout(connect, retryMs, Math.min(2 * retryMs, LONGEST_RETRY_MS));
  }

  document.addEventListener("visibilitychange", checkOnWaking);

  socket.onopen = () => {
    allow(SNAPSHOT_MS);
  };

  socket.onmessage = (event: MessageEvent<string>) => {
    const update = JSON.parse(event.data) as Update;
    heardAt = Date.now();
    // The two clocks differ, but a growing difference means that messages wait somewhere, and are old.
    const delay = heardAt - 1000 * update.at;
    leastDelay = Math.min(leastDelay, delay);
    if (delay - leastDelay > SILENCE_MS) {
      startOver();
      return;
    }
    allow(SILENCE_MS);
    retryMs = FIRST_RETRY_MS;
    apply(update);
  };

  socket.onclose = (event) => {
    if (event.code === SIGNED_OUT) goToSignIn();
    else startOver();
  };
}
