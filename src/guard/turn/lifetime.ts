import { AsyncSubject, defer, EMPTY, tap, type MonoTypeOperatorFunction } from 'rxjs';

/** How something that had started came to its end. */
export interface End<Value> {
  readonly value?: Value;
  readonly error?: unknown;
  readonly aborted?: true;
}

/** The time in which a turn's effects may start. Each that has started gets its end, at the latest when this ends. */
export class Lifetime {
  /** Nothing more may start. */
  over = false;
  aborted = false;
  readonly aborted$ = new AsyncSubject<true>();
  /** Work that is still subscribed is cancelled by this. */
  readonly ended$ = new AsyncSubject<true>();
  private readonly controller = new AbortController();
  private cutter?: AbortController;
  private unfinished = false;
  private readonly unended = new Set<(end: End<never>) => void>();

  /** Aborts when the work ends in any way but by finishing. `signal` does not, since Void handlers outlive a failure. */
  get cutShort(): AbortSignal {
    this.cutter ??= new AbortController();
    if (this.unfinished) this.cutter.abort();
    return this.cutter.signal;
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** Says whether this call is what aborted it. */
  abort(): boolean {
    if (this.aborted) return false;
    this.aborted = this.over = true;
    // The owner leaves first, so that work which fails because of the signal is not taken for a failure.
    this.aborted$.next(true);
    this.aborted$.complete();
    this.end(false);
    this.controller.abort();
    return true;
  }

  end(finished: boolean): void {
    this.over = true;
    this.ended$.next(true);
    this.ended$.complete();
    for (const close of [...this.unended].reverse()) close({ aborted: true });
    this.unfinished ||= !finished;
    if (this.unfinished) this.cutter?.abort();
  }

  /** Gives the function that tells `onEnd`, once. If nobody has called it when this lifetime ends, that is an abort. */
  owe<Value>(onEnd: (end: End<Value>) => void): (end: End<Value>) => void {
    const close = (end: End<Value>): void => void (this.unended.delete(close) && onEnd(end));
    this.unended.add(close);
    return close;
  }

  /** Calls `onStart` on subscription, and `onEnd` exactly once: at the first value, an error, or a cancellation. */
  paired<Value>(onEnd: (end: End<Value>) => void, onStart?: () => void): MonoTypeOperatorFunction<Value> {
    return (source) =>
      defer(() => {
        if (this.over) return EMPTY;
        // Noted before `onStart`, whose handlers may abort the turn then and there.
        const close = this.owe(onEnd);
        onStart?.();
        if (this.over as boolean) return EMPTY;
        return source.pipe(
          tap({
            next: (value) => close({ value }),
            error: (error: unknown) => close({ error }),
            finalize: () => close({ aborted: true }),
          }),
        );
      });
  }
}
