// What the page asks of the server.

/** Its message is for the user to read. */
export class Refusal extends Error {}

const NO_ANSWER = "the server did not answer. Check the connection, and try again.";

export function csrfToken(): string {
  // Read each time, because signing in from another tab replaces it.
  return /(?:^|; )gpupool_csrf=([^;]*)/.exec(document.cookie)?.[1] ?? "";
}

/** The server leads to the sign-in, and from there back to the same window. */
export function goToSignIn(): void {
  location.reload();
}

/** A template tag that encodes what is put into a route. */
export function route(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

export function get<Reply>(path: string): Promise<Reply> {
  return request("GET", path);
}

export function post<Reply>(path: string, body: object = {}): Promise<Reply> {
  return request("POST", path, body);
}

export async function request<Reply>(method: string, path: string, body?: object, keepalive = false): Promise<Reply> {
  let response: Response, reply: unknown;
  try {
    const headers = { "Content-Type": "application/json", "X-CSRFToken": csrfToken() };
    response = await fetch(`/api/${path}`, { method, headers, keepalive, body: body && JSON.stringify(body) });
    reply = await response.json();
  } catch {
    throw new Refusal(NO_ANSWER);
  }
  if (response.status === 401) goToSignIn();
  if (!response.ok) throw new Refusal((reply as { detail?: string }).detail ?? NO_ANSWER);
  return reply as Reply;
}

/** Any other error is a fault of the page, and is thrown on. */
export function reasonOf(error: unknown): string {
  if (error instanceof Refusal) return error.message;
  throw error;
}
