import { retry, throwError, timer, type MonoTypeOperatorFunction, type Observable } from 'rxjs';
import { backoff } from '../../../async/backoff.js';

/** With the pause doubling each time, these span about half a minute, which fits the default `limits.deliverMs`. */
const RETRIES = 7;
/** A job that can wait in the inbox gives up its worker's place after these, or if it is asked to pause for longer. */
const BRIEF = { retries: 2, longestPauseMs: 2000 };
const PAUSE_MS = { first: 250, most: 60_000 };
/** How long a channel has to answer one call. */
export const ANSWER_MS = 15_000;

/** The agent reads `passing` and `retryAfterMs`, to tell whether the turn is worth running again. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly passing: boolean,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** The receiver refused our key. Someone will put that right, so a job waits for it, but not within its turn. */
export class KeyRefusal extends Refusal {
  constructor(message: string) {
    super(message, true);
  }
}

export const isTransientStatus = (status: number): boolean => status === 408 || status === 429 || status >= 500;

/** What any error says of another try. One that says nothing may pass. */
export function termsOf(error: unknown): Pick<Refusal, 'passing' | 'retryAfterMs'> {
  const { passing = true, retryAfterMs = 0 } = Object(error) as Partial<Refusal>;
  return { passing, retryAfterMs };
}

/** Whether trying again is of no use until somebody acts. */
export const needsOperator = (error: unknown): boolean => error instanceof KeyRefusal || !termsOf(error).passing;

function pause(error: unknown, count: number, brief: boolean): Observable<unknown> {
  const { retryAfterMs } = termsOf(error);
  if (needsOperator(error) || (brief && (count > BRIEF.retries || retryAfterMs > BRIEF.longestPauseMs)))
    return throwError(() => error);
  return timer(Math.min(Math.max(retryAfterMs, backoff(PAUSE_MS, count)), PAUSE_MS.most));
}

/** Tries a call to a channel again while its failure may pass. */
export const retrying = <Value>(brief = false): MonoTypeOperatorFunction<Value> =>
  retry({ count: RETRIES, delay: (error, count) => pause(error, count, brief) });
