import { asyncScheduler, type Subscription } from 'rxjs';
import type { Signalled } from '../../../operators/types.js';

type Steps = AsyncIterator<unknown> | Iterator<unknown>;

/** Not any iterable: the last piece of a stream or a list is not its result. */
const isGenerator = (value: unknown): value is Steps =>
  typeof (value as Partial<Steps> | undefined)?.next === 'function' &&
  (Symbol.asyncIterator in (value as object) || Object.prototype.toString.call(value) === '[object Generator]');

async function lastOf(iterator: Steps, wait: Signalled, onProgress: (value: unknown) => void): Promise<unknown> {
  const { signal } = wait;
  let last: unknown;
  let telling: Subscription | undefined;
  const tell = (): void => {
    if (telling && !signal.aborted) onProgress(last);
    telling?.unsubscribe();
    telling = undefined;
  };
  try {
    for (;;) {
      const next: IteratorResult<unknown, unknown> = await iterator.next();
      if (next.done && next.value === undefined) return last;
      tell();
      if (next.done) return next.value;
      if (signal.aborted) return await iterator.return?.();
      last = next.value;
      // Nobody can know that a value is the last. One that the generator does not end on at once is progress.
      telling = asyncScheduler.schedule(tell);
    }
  } finally {
    telling?.unsubscribe();
  }
}

/** A tool's output or, if it is a generator, the promise of its last value. The others go to `onProgress`. */
export function withoutProgress(output: unknown, wait: Signalled, onProgress: (value: unknown) => void): unknown {
  if (output instanceof Promise) return output.then((value) => withoutProgress(value, wait, onProgress));
  return isGenerator(output) ? lastOf(output, wait, onProgress) : output;
}
