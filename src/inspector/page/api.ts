const STORED = 'turnstream.token';

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const hasToken = (): boolean => sessionStorage.getItem(STORED) !== null;

/** For this tab only, and until it closes. */
export const keepToken = (token: string): void => sessionStorage.setItem(STORED, token);

export const forgetToken = (): void => sessionStorage.removeItem(STORED);

/** A fragment is never sent to a server. It is taken off the address too, so that a shared link holds no secret. */
export function takeTokenFromFragment(): void {
  // A plus in a token is a plus, where a query would read it as a space.
  const token = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('token');
  if (!token) return;
  keepToken(token);
  history.replaceState(null, '', location.pathname);
}

/** With a body it is a POST. `path` is relative to the gateway's root. */
export async function call(path: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const token = sessionStorage.getItem(STORED) ?? '';
  if (/[^ -~]/.test(token)) throw new ApiError(401, 'A token is printable ASCII');
  const response = await fetch(path, {
    headers: { authorization: `Bearer ${token}`, ...(body && { 'content-type': 'application/json' }) },
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
    signal,
  });
  if (response.ok) return response;
  const isJson = response.headers.get('content-type')?.includes('json');
  const said = isJson ? ((await response.json()) as { error?: string }).error : await response.text();
  throw new ApiError(response.status, `${said || response.statusText} (${response.status})`);
}

export async function get<Body>(path: string): Promise<Body> {
  // Without a deadline, one request that hung would leave the page stale and still marked as live.
  return (await (await call(path, undefined, AbortSignal.timeout(30_000))).json()) as Body;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
