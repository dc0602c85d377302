import { asyncScheduler, isObservable, Observable, take, type Subscriber, type Subscription } from 'rxjs';
import type { Answer } from './types.js';
import { captureContext } from './async-context.js';
import { Cancellable } from './context.js';
import { DeadlineError } from '../errors/errors.js';

/** Timers overflow past this, and fire at once. */
export const LONGEST_DEADLINE_MS = 2 ** 31 - 1;

/** Virtual time cannot wait for a promise, so the marble kit listens here to say who waits for one. */
export const promiseWatch: {
  notify?: (who: string) => void;
  follow?: (who: string, answer$: Observable<unknown>) => Observable<unknown>;
} = {};

export const isThenable = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';

const SOON = Promise.resolve();

export interface Bound {
  /** Starts the message of a timeout: "The tool `search`". */
  readonly who: string;
  /** 0 means no deadline. */
  readonly timeoutMs: number;
  /** The setting that a timeout's message points to. */
  readonly setting?: string;
}

export type WaitStatus = 'answered' | 'failed' | 'timed_out' | 'aborted';

/**
 * One wait for foreign code's answer: a value, a promise or an observable. `timeout` would stop no promise, and `from`
 * would split a string.
 */
export abstract class Wait extends Cancellable {
  pending = true;
  private own?: AbortController;
  private combined?: AbortSignal;
  /** Makes the signal's reason, once the answer will not be taken. Like a signal, an error costs more than a call. */
  private abortReason?: () => unknown;
  private source?: Subscription;
  private timer?: Subscription;

  protected abstract readonly bound: Bound;
  protected abstract readonly outerSignal?: AbortSignal;
  protected abstract work(): unknown;
  /** Called once, with the answer or the error. */
  protected abstract onEnd(status: WaitStatus, value: unknown): void;

  /** Aborts when the answer will not be taken. */
  get signal(): AbortSignal {
    if (this.combined) return this.combined;
    const own = (this.own = new AbortController());
    if (this.abortReason) own.abort(this.abortReason());
    return (this.combined = this.outerSignal ? AbortSignal.any([own.signal, this.outerSignal]) : own.signal);
  }

  start(): this {
    try {
      const answer = this.work();
      if (typeof answer !== 'object' || answer === null) this.end('answered', answer);
      else if (isThenable(answer)) this.await(answer);
      else if (isObservable(answer)) this.follow(answer);
      else this.end('answered', answer);
    } catch (error) {
      this.end('failed', error);
    }
    return this;
  }

  /** Cancels the wait, if it is still pending. */
  unsubscribe(): void {
    this.end('aborted', undefined);
  }

  private await(answer: PromiseLike<unknown>): void {
    promiseWatch.notify?.(this.bound.who);
    Promise.resolve(answer).then(
      (value) => this.end('answered', value),
      (error: unknown) => this.end('failed', error),
    );
    // An `async` function that awaits nothing has answered by then, and is spared a timer, which costs more than it.
    void SOON.then(() => this.setTimer());
  }

  private follow(answer$: Observable<unknown>): void {
    if (!this.pending) return;
    const context = captureContext();
    const end = (status: WaitStatus, value?: unknown): void => context.runInAsyncScope(() => this.end(status, value));
    const watched$ = promiseWatch.follow?.(this.bound.who, answer$) ?? answer$;
    const source = watched$.pipe(take(1)).subscribe({
      next: (value) => end('answered', value),
      error: (error: unknown) => end('failed', error),
      complete: () => end('answered'),
    });
    if (!(this.pending as boolean)) return source.unsubscribe();
    this.source = source;
    this.setTimer();
  }

  private setTimer(): void {
    const { who, timeoutMs, setting } = this.bound;
    if (!this.pending || timeoutMs === 0) return;
    this.timer = asyncScheduler.schedule(() => {
      this.end(
        'timed_out',
        new DeadlineError(`${who} timed out after ${timeoutMs}ms${setting ? ` (${setting})` : ''}`),
      );
    }, timeoutMs);
  }

  private end(status: WaitStatus, value: unknown): void {
    if (!this.pending) return;
    this.pending = false;
    this.timer?.unsubscribe();
    try {
      this.source?.unsubscribe();
    } catch {
      // A teardown that throws must not keep the wait from ending.
    }
    if (status === 'timed_out' || status === 'aborted') {
      this.abortReason = () => value ?? new DOMException('The work that asked was aborted', 'AbortError');
      this.own?.abort(this.abortReason());
    }
    this.onEnd(status, value);
  }
}

class ObservedWait<Value> extends Wait {
  protected readonly outerSignal = undefined;

  constructor(
    protected readonly bound: Bound,
    private readonly given: (wait: Cancellable) => unknown,
    private readonly subscriber: Subscriber<Value>,
  ) {
    super();
  }

  protected work(): unknown {
    return this.given(this);
  }

  protected onEnd(status: WaitStatus, value: unknown): void {
    if (status === 'failed' || status === 'timed_out') return this.subscriber.error(value);
    if (status === 'answered') this.subscriber.next(value as Value);
    this.subscriber.complete();
  }
}

/** Cold: runs `work` and emits its one answer, or fails at the deadline. Unsubscribing aborts the work's signal. */
export function within<Value>(bound: Bound, work: (wait: Cancellable) => Answer<Value>): Observable<Value | undefined> {
  return new Observable((subscriber) => {
    const wait = new ObservedWait(bound, work, subscriber);
    subscriber.add(wait);
    // An abort can come between the decision to do the work and this subscription.
    if (wait.pending) wait.start();
  });
}
