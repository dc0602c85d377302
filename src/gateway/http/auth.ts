import { hash, timingSafeEqual } from 'node:crypto';

const FAILURES = 20;
const WINDOW_MS = 60_000;
const ADDRESSES = 10_000;

/** Digests are compared, so the time taken tells neither the secret's content nor its length. */
export function tokenChecker(expected: string): (given: string | null | undefined) => boolean {
  const digest = hash('sha256', expected, 'buffer');
  return (given) => !!given && timingSafeEqual(hash('sha256', given, 'buffer'), digest);
}

/** The token of `Authorization: Bearer <token>`. */
export function bearerToken(headers: Headers): string | undefined {
  return /^bearer\s+(\S.*)$/i.exec(headers.get('authorization') ?? '')?.[1];
}

/** Counts failed authentications by client address. */
export interface Throttle {
  /** Counts one, and gives its answer: 401, or 429 with `Retry-After` while the address is locked out. */
  refuse(address: string | undefined): Response;
  /** After a success, which is accepted during a lockout too: behind a proxy, all senders share one address. */
  clear(address: string | undefined): void;
}

export function createThrottle(): Throttle {
  const clients = new Map<string | undefined, { failures: readonly number[]; lockedUntil: number }>();
  return {
    refuse(address) {
      // Not the time of day, whose jump would stretch a lockout or lift it.
      const now = performance.now();
      const client = clients.get(address);
      if (client && client.lockedUntil > now) {
        const headers = { 'retry-after': String(Math.ceil((client.lockedUntil - now) / 1000)) };
        return new Response('Too Many Requests', { status: 429, headers });
      }
      const failures = [...(client?.failures.filter((at) => at > now - WINDOW_MS) ?? []), now];
      // Set anew, so that the map's first key is the address that failed longest ago.
      clients.delete(address);
      clients.set(address, { failures, lockedUntil: failures.length >= FAILURES ? now + WINDOW_MS : 0 });
      if (clients.size > ADDRESSES) clients.delete(clients.keys().next().value);
      return new Response('Unauthorized', { status: 401, headers: { 'www-authenticate': 'Bearer' } });
    },
    clear: (address) => void clients.delete(address),
  };
}
