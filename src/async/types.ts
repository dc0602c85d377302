import type { Observable } from 'rxjs';

/** A value, nothing, a promise, or an observable, which is ended by its first value or its completion. */
export type Answer<Result> = Nothing | Result | PromiseLike<Result | Nothing> | Observable<Result | Nothing>;

// eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- lets a handler have no return statement
export type Nothing = undefined | null | void;

export interface Logger {
  debug?(message: string): void;
  info?(message: string): void;
  warn(message: string): void;
  error(message: string): void;
}

export interface Signalled {
  /** Aborts at the deadline, or when the work that asked is aborted. */
  readonly signal: AbortSignal;
}
