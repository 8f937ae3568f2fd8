// Keeps the store fed from the server's websocket, and reconnects for as long as it takes.

import { batch } from "@preact/signals";

import { goToSignIn } from "./api";
import { connection, receivedAt, snapshot } from "./store";
import type { Snapshot } from "./types";

const SIGNED_OUT = 4401;
// Snapshots come twice a second. A dead link can look open for minutes, so silence counts as a loss.
const SILENCE_MS = 5000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 3000;

export function connect(retryMs = FIRST_RETRY_MS): void {
  const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/ws/panel`);
  let watchdog = setTimeout(startOver, SILENCE_MS);

  function startOver(): void {
    clearTimeout(watchdog);
    socket.onmessage = socket.onclose = null;
    socket.close();
    connection.value = "lost";
    setTimeout(connect, retryMs, Math.min(2 * retryMs, LONGEST_RETRY_MS));
  }

  socket.onmessage = (event: MessageEvent<string>) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(startOver, SILENCE_MS);
    retryMs = FIRST_RETRY_MS;
    batch(() => {
      snapshot.value = JSON.parse(event.data) as Snapshot;
      receivedAt.value = new Date();
      connection.value = "live";
    });
  };

  socket.onclose = (event) => {
    if (event.code === SIGNED_OUT) goToSignIn();
    else startOver();
  };
}
