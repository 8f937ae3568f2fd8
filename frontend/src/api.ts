// What the page asks of the server.

export function csrfToken(): string {
  // Read each time, because signing in from another tab replaces it.
  return /(?:^|; )gpupool_csrf=([^;]*)/.exec(document.cookie)?.[1] ?? "";
}

export function goToSignIn(): void {
  location.assign("/sign-in");
}

/** Resolves to the reason if the move is refused. Its progress comes over the websocket. */
export function moveHome(session: string, vgpu: number): Promise<string | null> {
  return post(`sessions/${encodeURIComponent(session)}/moves`, { to: "local", vgpu });
}

export function park(session: string, vgpu: number): Promise<string | null> {
  return post(`sessions/${encodeURIComponent(session)}/park`, { vgpu });
}

export function resume(session: string, vgpu: number): Promise<string | null> {
  return post(`sessions/${encodeURIComponent(session)}/resume`, { vgpu });
}

export function cancelMove(move: string): Promise<string | null> {
  return post(`moves/${encodeURIComponent(move)}/cancel`, {});
}

/** Resolves to the reason if the test is refused. Its result comes over the websocket. */
export function runSelfTest(gpu: string): Promise<string | null> {
  return post(`gpus/${encodeURIComponent(gpu)}/self-test`, {});
}

async function post(route: string, body: object): Promise<string | null> {
  try {
    const response = await fetch(`/api/${route}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-CSRFToken": csrfToken() },
      body: JSON.stringify(body),
    });
    if (response.status === 401) goToSignIn();
    return response.ok ? null : ((await response.json()) as { detail: string }).detail;
  } catch {
    return "the server did not answer. Check the connection, and try again.";
  }
}
