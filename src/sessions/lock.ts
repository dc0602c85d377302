import { catchError, concatMap, defer, map, of, throwError, type Observable } from 'rxjs';
import { isThenable, within, type Bound } from '../async/wait.js';
import type { DeferredCall, Entry, OpenSession, Store } from './store.js';

export const storeBound = (timeoutMs: number): Bound => ({ who: 'The store', timeoutMs, setting: 'limits.storeMs' });

/**
 * A turn's exclusive use of its stored session. Writes are started at once and are never cancelled, so an abort cannot leave
 * half of one. After one fails no later one is tried, so the stored transcript is always a prefix of the true one.
 */
export class SessionLock {
  private pending?: PromiseLike<unknown>;
  private failure?: { readonly error: unknown };
  /** `closing` takes no new write, and `released` drops those that a store too slow to wait for has not begun. */
  private state: 'open' | 'closing' | 'released' = 'open';

  private constructor(
    readonly session: OpenSession,
    private readonly bound: Bound,
  ) {}

  /** Cold: emits once. A session that opens after the wait was given up is released again. */
  static open(
    store: Store,
    sessionKey: string,
    { runId, live }: { runId: string; live: boolean },
    timeoutMs: number,
  ): Observable<SessionLock> {
    const bound = storeBound(timeoutMs);
    return within(bound, (wait) => {
      const opening = store.open(sessionKey, wait.contextFrom({ runId, live, signal: undefined }));
      // The signal aborts exactly when the answer will not be taken, however close the two come.
      if (isThenable(opening)) {
        const giveBack = (): void => void opening.then((session) => session.release()).then(undefined, () => undefined);
        if (wait.signal.aborted) giveBack();
        else wait.signal.addEventListener('abort', giveBack);
      }
      return opening;
    }).pipe(map((session) => new SessionLock(session as OpenSession, bound)));
  }

  append(entry: Entry): void {
    if (this.state === 'open') this.enqueue(() => this.session.append(entry));
  }

  /** For an entry that the turn can do without. Its failure goes to `onError`, and fails nothing else. */
  tryAppend(entry: Entry, onError: (error: unknown) => void): void {
    if (this.state !== 'open') return;
    this.enqueue(() => {
      try {
        const writing = this.session.append(entry);
        return isThenable(writing) ? writing.then(undefined, onError) : undefined;
      } catch (error) {
        return onError(error);
      }
    });
  }

  setDeferred(calls: readonly DeferredCall[]): void {
    if (this.state === 'open') this.enqueue(() => this.session.setDeferred?.(calls));
  }

  forget(): Observable<unknown> {
    return this.saved().pipe(concatMap(() => within(this.bound, () => this.session.forget?.())));
  }

  /** Emits the archive's file, if it has one. */
  archive(): Observable<string | undefined> {
    return this.saved().pipe(concatMap(() => within(this.bound, () => this.session.archive())));
  }

  /** Whether all that has been appended has landed. */
  get isSaved(): boolean {
    return !this.pending && !this.failure;
  }

  /** Cold: emits once all that has been appended has landed, or fails. */
  saved(): Observable<undefined> {
    return defer(() => {
      const { pending } = this;
      if (this.isSaved) return of(undefined);
      return within(this.bound, () => pending).pipe(
        map(() => {
          if (this.failure) throw this.failure.error;
          return undefined;
        }),
      );
    });
  }

  /** Takes no more writes. On subscription, waits for those it took, and releases the session even if they failed. */
  release(): Observable<unknown> {
    this.state = 'closing';
    const release$ = within(this.bound, () => {
      this.state = 'released';
      return this.session.release();
    });
    if (this.isSaved) return release$;
    return this.saved().pipe(
      map(() => release$),
      catchError((error: unknown) => of(release$.pipe(concatMap(() => throwError(() => error))))),
      concatMap((last$) => last$),
    );
  }

  private enqueue(write: () => unknown): void {
    const attempt = (): unknown => (this.failure || this.state === 'released' ? undefined : write());
    const fail = (error: unknown): void => void (this.failure ??= { error });
    try {
      const writing = this.pending ? this.pending.then(attempt) : attempt();
      if (!isThenable(writing)) return;
      const pending: PromiseLike<unknown> = writing.then(() => {
        if (this.pending === pending) this.pending = undefined;
      }, fail);
      this.pending = pending;
    } catch (error) {
      fail(error);
    }
  }
}
