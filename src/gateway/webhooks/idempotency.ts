import { hash } from 'node:crypto';
import { asyncScheduler } from 'rxjs';
import type { Action } from './action.js';
import { wordOf, type Payload } from './payload.js';

const LONGEST_KEY = 256;
const REPEAT_WINDOW_MS = 10 * 60_000;

/** The key of a request's nth action, asked for in order. */
export type KeyOf = (action: Action, index: number) => string | undefined;

const digest = (...parts: unknown[]): string => hash('sha256', JSON.stringify(parts), 'base64url');

/** The key that the sender chose. */
export function givenKey(headers: Headers, payload: Payload): string | undefined {
  return [headers.get('idempotency-key'), headers.get('x-openclaw-idempotency-key'), payload.idempotencyKey]
    .map(wordOf)
    .find((key) => key !== undefined && key.length <= LONGEST_KEY);
}

/** A delivery id names one event, whatever is made of it. */
export function byDelivery(route: string, deliveryId: string): KeyOf {
  return (_action, index) => digest('delivery', route, deliveryId, index);
}

/** The same key with another message is other work. `now` is the text of `{{now}}`, which differs on a retry. */
export function byContent(route: string, key: string, now?: string): KeyOf {
  const seen = new Map<string, number>();
  return (action) => {
    const content = now ? JSON.stringify(action).replaceAll(now, '') : JSON.stringify(action);
    // Equal elements of one batch each run.
    const earlier = seen.get(content) ?? 0;
    seen.set(content, earlier + 1);
    return digest('content', route, key, content, earlier);
  };
}

/** Stands in for the key of a batch that has none. It changes, as an alert that comes back later is news again. */
export const currentWindow = (): string => `window ${Math.floor(asyncScheduler.now() / REPEAT_WINDOW_MS)}`;
