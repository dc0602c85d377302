import { messageOf } from './errors.js';

const QUIET_MS = 10_000;

/** Gives a function that logs the storage's faults. One that goes on, as a full disk does, is not logged each time. */
export function outageLog(logger: { error(message: string): void }): (error: unknown) => void {
  let last = { message: '', at: 0 };
  return (error) => {
    const message = `The inbox failed: ${messageOf(error)}`;
    if (message === last.message && performance.now() - last.at < QUIET_MS) return;
    last = { message, at: performance.now() };
    logger.error(message);
  };
}
