/** What a signal aborts with when its deadline passes. */
export class DeadlineError extends Error {
  override readonly name = 'TimeoutError';
}

/** The text of anything that was thrown, which need not be an Error, nor even printable. */
export function messageOf(error: unknown): string {
  try {
    const { message } = Object(error) as { message?: unknown };
    return typeof message === 'string' && message !== '' ? message : String(error);
  } catch {
    return 'an unprintable error';
  }
}

/** Handlers' failures, as one thing to throw. */
export const oneError = (errors: readonly unknown[]): unknown =>
  errors.length > 1 ? new AggregateError(errors, `${errors.length} handlers failed`) : errors[0];

/** The first line of the stack that is in a file, which says whose code it was. */
export function placeOf(error: unknown): string {
  const place = /^ +at (?!.*\bnode:)(.*:\d+:\d+\)?)$/m.exec(String((error as Error | undefined)?.stack))?.[1];
  return place ? `, at ${place}` : '';
}

/** What `work` gives, or nothing if it throws. */
export function attempt<Value>(work: () => Value): Value | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
