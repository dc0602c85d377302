import type { Clock } from './clock.js';

type Callback = (...args: unknown[]) => void;

/** Node's `Timeout`, which also passes for a browser's number. */
class Timer {
  private cancel?: () => void;
  private refed = true;

  constructor(
    private readonly clock: Clock,
    private readonly work: () => void,
    private readonly delayMs: number,
    private readonly repeats: boolean,
    private readonly register: (timer: Timer) => number,
  ) {
    this.refresh();
  }

  refresh(): this {
    const fire = (): void => {
      // Before the work, which may clear it.
      if (this.repeats) this.refresh();
      this.work();
    };
    this.cancel?.();
    this.cancel = this.clock.after(this.delayMs, fire, () => this.repeats && !this.refed);
    return this;
  }

  close(): this {
    this.cancel?.();
    return this;
  }

  ref(): this {
    this.refed = true;
    return this;
  }

  unref(): this {
    this.refed = false;
    return this;
  }

  hasRef(): boolean {
    return this.refed;
  }

  [Symbol.toPrimitive](): number {
    return this.register(this);
  }
}

/** Far above the ids of real timers, which the same `clearTimeout` may be given. */
const FIRST_ID = 2 ** 40;

/** `setTimeout` and its kin on `clock`. Clearing a timer that is not theirs is left to `real`. */
export function timersOn(clock: Clock, real: Readonly<Record<string, unknown>>): Record<string, Callback> {
  const numbered: Timer[] = [];
  const register = (timer: Timer): number =>
    FIRST_ID + (numbered.includes(timer) ? numbered.indexOf(timer) : numbered.push(timer) - 1);
  const set =
    (repeats: boolean) =>
    (callback: unknown, ms?: unknown, ...args: unknown[]): Timer => {
      if (typeof callback !== 'function') throw new TypeError(`A timer needs a function, not a ${typeof callback}`);
      return new Timer(clock, () => (callback as Callback)(...args), Math.max(Number(ms) || 0, 0), repeats, register);
    };
  const clear = (name: string) => {
    const clearReal = real[name] as Callback;
    return (handle: unknown): void => {
      const timer = typeof handle === 'number' ? numbered[handle - FIRST_ID] : handle;
      if (timer instanceof Timer) timer.close();
      else clearReal(handle);
    };
  };
  return {
    setTimeout: set(false),
    setInterval: set(true),
    setImmediate: (callback, ...args) => set(false)(callback, 0, ...args),
    clearTimeout: clear('clearTimeout'),
    clearInterval: clear('clearInterval'),
    clearImmediate: clear('clearImmediate'),
  };
}

interface Options {
  readonly signal?: AbortSignal;
}

const abortError = ({ reason: cause }: { readonly reason: unknown }): Error =>
  Object.assign(new Error('The operation was aborted', { cause }), { name: 'AbortError', code: 'ABORT_ERR' });

/** The functions of `node:timers/promises`, on `clock`. */
export function promiseTimersOn(clock: Clock): Record<string, (...args: never[]) => unknown> {
  const setTimeout = (ms = 0, value?: unknown, { signal }: Options = {}): Promise<unknown> =>
    new Promise((resolve, reject) => {
      if (signal?.aborted) return reject(abortError(signal));
      const abort = (): void => {
        cancel();
        reject(abortError(signal as AbortSignal));
      };
      const cancel = clock.after(Math.max(ms || 0, 0), () => {
        signal?.removeEventListener('abort', abort);
        resolve(value);
      });
      signal?.addEventListener('abort', abort, { once: true });
    });

  async function* setInterval(ms = 0, value?: unknown, options?: Options): AsyncGenerator {
    // Ticks keep to their beat, however long the consumer takes over each.
    for (let due = clock.now + ms; ; due += ms) yield await setTimeout(due - clock.now, value, options);
  }

  return {
    setTimeout,
    setInterval,
    setImmediate: (value?: unknown, options?: Options) => setTimeout(0, value, options),
  };
}
