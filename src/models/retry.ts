import { retry, throwError, timer, type MonoTypeOperatorFunction } from 'rxjs';
import { runDetached } from '../async/detached.js';
import type { ModelError } from './answer/failure.js';
import type { Outlet } from './pings.js';
import type { LanguageModelOptions } from './types.js';

const FIRST_DELAY_MS = 500;
/** A server that asks for longer is better reported than waited for, with the session's lane held. */
const LONGEST_DELAY_MS = 60_000;

/** Doubles, less up to a quarter, so that turns which failed together do not come back together. */
const backoff = (attempt: number): number =>
  Math.round(Math.min(FIRST_DELAY_MS * 2 ** (attempt - 1), LONGEST_DELAY_MS) * (1 - Math.random() / 4));

/** Tries again after a passing failure, but never once a chunk is out: it could not be taken back. */
export function retryUnheard(
  { maxRetries = 3, onRetry }: LanguageModelOptions,
  outlet: Outlet,
  warn: (warning: string) => void,
): MonoTypeOperatorFunction<never> {
  return retry({
    count: maxRetries,
    delay: (error: ModelError, attempt) => {
      const delayMs = error.retryAfterMs ?? backoff(attempt);
      if (outlet.heard || !error.passing || delayMs > LONGEST_DELAY_MS) return throwError(() => error);
      runDetached('onRetry', { warn, error: warn }, () => onRetry?.({ error, attempt, delayMs }));
      return timer(delayMs);
    },
  });
}
