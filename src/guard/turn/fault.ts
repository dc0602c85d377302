/** A failure that may pass by itself. */
export interface Fault {
  readonly of: 'model' | 'store' | 'channel' | 'guard';
  /** Which one: `provider/id`, the channel's name, or the id of the guard's plugin. */
  readonly name?: string;
  /** How long the other side asked to be left alone. */
  readonly retryAfterMs?: number;
}

/** Kept beside the errors, as their codes are. */
const faults = new WeakMap<object, Fault>();

/** Notes that the turn which this error ends is worth running again. */
export function markFault(error: unknown, of: Fault['of'], name?: string): void {
  if (typeof error !== 'object' || error === null || faults.has(error)) return;
  const { retryAfterMs } = error as { retryAfterMs?: unknown };
  faults.set(error, {
    of,
    ...(name !== undefined && { name }),
    ...(typeof retryAfterMs === 'number' && { retryAfterMs }),
  });
}

export const faultOf = (error: unknown): Fault | undefined => faults.get(error as object);
