// Calling a user's function that nobody waits for, so that its failure cannot end the process.
import type { Logger } from './types.js';
import { messageOf } from '../errors/errors.js';
import { isThenable } from './wait.js';

function attempt(callback: () => unknown, onFailure: (error: unknown) => void): void {
  try {
    const returned = callback();
    if (isThenable(returned)) returned.then(undefined, onFailure);
  } catch (error) {
    onFailure(error);
  }
}

/** Calls `callback` without waiting for it. What it throws, or rejects with, is only logged. */
export const runDetached = (what: string, logger: Logger, callback: () => unknown): void =>
  attempt(callback, (error) => logger.error(`${what} failed: ${messageOf(error)}`));

/** The same logger, except that a line which it fails to take goes to the console. */
export function safeLogger(logger: Logger): Logger {
  const level = (name: keyof Logger) => (message: string) =>
    attempt(
      () => logger[name]?.(message),
      (error) => console.error(`The logger failed (${messageOf(error)}) on: ${message}`),
    );
  return {
    ...(logger.debug && { debug: level('debug') }),
    ...(logger.info && { info: level('info') }),
    warn: level('warn'),
    error: level('error'),
  };
}

/** Refuses a promise where the answer is needed now. Its rejection would otherwise be unhandled. */
export function atOnce<Value>(who: string, answer: Value): Value {
  if (!isThenable(answer)) return answer;
  answer.then(undefined, () => undefined);
  throw new TypeError(`${who} gave a promise, and has to answer at once`);
}
