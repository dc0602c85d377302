import { retry, throwError, timer, type MonoTypeOperatorFunction } from 'rxjs';
import { backoff, jitter } from '../async/backoff.js';
import { runDetached } from '../async/detached.js';
import type { ModelError } from './answer/failure.js';
import type { Outlet } from './pings.js';
import type { LanguageModelOptions } from './types.js';

/** A server that asks for longer than `most` is better reported than waited for, with the session's lane held. */
const PAUSE_MS = { first: 500, most: 60_000 };

/** Tries again after a passing failure, but never once a chunk is out: it could not be taken back. */
export function retryUnheard(
  { maxRetries = 3, onRetry }: LanguageModelOptions,
  outlet: Outlet,
  warn: (warning: string) => void,
): MonoTypeOperatorFunction<never> {
  return retry({
    count: maxRetries,
    delay: (error: ModelError, attempt) => {
      const delayMs = error.retryAfterMs ?? jitter(backoff(PAUSE_MS, attempt));
      if (outlet.heard || !error.passing || delayMs > PAUSE_MS.most) return throwError(() => error);
      runDetached('onRetry', { warn, error: warn }, () => onRetry?.({ error, attempt, delayMs }));
      return timer(delayMs);
    },
  });
}
