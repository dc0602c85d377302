import { hash } from 'node:crypto';
import { asyncScheduler } from 'rxjs';
import type { Job } from '../queue/backend.js';
import type { Action } from './action.js';
import { wordOf, type Payload } from './payload.js';

const REPEAT_WINDOW_MS = 5 * 60_000;

export type Keys = Pick<Job, 'idempotencyKey' | 'earlierKey'>;

/** The keys of a request's nth action, asked for in order. */
export type KeyOf = (action: Action, index: number) => Keys;

/** What a request's nth action was made from, where its text may not show all that sets it apart. */
export type SourceOf = (action: Action, index: number) => unknown;

export const digest = (...parts: unknown[]): string => hash('sha256', JSON.stringify(parts), 'base64url');

/** The key that the sender chose. It may be of any length, since only a digest is kept. */
export function givenKey(headers: Headers, { idempotencyKey: inBody }: Payload): string | undefined {
  const inHeaders = wordOf(headers.get('idempotency-key')) ?? wordOf(headers.get('x-openclaw-idempotency-key'));
  return inHeaders ?? (typeof inBody === 'number' ? String(inBody) : wordOf(inBody));
}

/** A delivery id names one event, whatever is made of it. */
export function byDelivery(route: string, deliveryId: string): KeyOf {
  return (_action, index) => ({ idempotencyKey: digest('delivery', route, deliveryId, index) });
}

/** The same key with another message is other work. `now` is the text of `{{now}}`, which differs on a retry. */
export function byContent(route: string, key: string, now?: string, sourceOf?: SourceOf): KeyOf {
  const seen = new Map<string, number>();
  return (action, index) => {
    const json = JSON.stringify({ ...action, trustedParts: undefined });
    const text = now ? json.replaceAll(now, '') : json;
    const source = sourceOf?.(action, index);
    const content = source === undefined ? text : text + digest(source);
    // Equal elements of one batch each run.
    const earlier = seen.get(content) ?? 0;
    seen.set(content, earlier + 1);
    return { idempotencyKey: digest('content', route, key, content, earlier) };
  };
}

/**
 * For a batch that has no key. Time stands in for one, as an alert that comes back later is news again. The window
 * before counts too, or a retry just past its end would run a second time.
 */
export function byWindow(keyIn: (window: string) => KeyOf): KeyOf {
  const window = Math.floor(asyncScheduler.now() / REPEAT_WINDOW_MS);
  const [current, earlier] = [keyIn(`window ${window}`), keyIn(`window ${window - 1}`)];
  return (action, index) => ({ ...current(action, index), earlierKey: earlier(action, index).idempotencyKey });
}
