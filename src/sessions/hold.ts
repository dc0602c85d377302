import { catchError, concatMap, defer, map, of, throwError, type Observable } from 'rxjs';
import { isThenable, within, type Bound } from '../../operators/wait.js';
import type { Entry, OpenSession, Store } from './store.js';

/**
 * A turn's hold on its transcript. Writes are started at once and are never cancelled, so an abort cannot leave
 * half of one. After one fails no later one is tried, so the stored transcript is always a prefix of the true one.
 */
export class Hold {
  private pending?: PromiseLike<unknown>;
  private failure?: { readonly error: unknown };
  private released = false;

  private constructor(
    readonly session: OpenSession,
    private readonly bound: Bound,
  ) {}

  /** Cold: emits once. A session that opens after the wait was given up is released again. */
  static open(store: Store, sessionKey: string, runId: string, timeoutMs: number): Observable<Hold> {
    const bound = { who: 'The store', timeoutMs, setting: 'limits.storeMs' };
    return within(bound, (scope) => {
      const opening = store.open(sessionKey, {
        runId,
        get signal() {
          return scope.signal;
        },
      });
      if (!isThenable(opening)) return opening;
      return opening.then((session) => (scope.signal.aborted ? session.release() : session));
    }).pipe(map((session) => new Hold(session as OpenSession, bound)));
  }

  append(entry: Entry): void {
    this.enqueue(() => this.session.append(entry));
  }

  /** Cold: emits the archive's file, if it has one. */
  archive(): Observable<string | undefined> {
    return this.saved().pipe(concatMap(() => within(this.bound, () => this.session.archive())));
  }

  /** Cold: emits once all that was appended has landed, or fails. */
  saved(): Observable<undefined> {
    return defer(() => (this.pending ? within(this.bound, () => this.pending) : of(undefined))).pipe(
      map(() => {
        if (this.failure) throw this.failure.error;
        return undefined;
      }),
    );
  }

  /** Cold: waits for the writes, and releases the session even if they failed. */
  release(): Observable<unknown> {
    const release$ = within(this.bound, () => {
      this.released = true;
      return this.session.release();
    });
    return this.saved().pipe(
      map(() => release$),
      catchError((error: unknown) => of(release$.pipe(concatMap(() => throwError(() => error))))),
      concatMap((last$) => last$),
    );
  }

  private enqueue(write: () => unknown): void {
    const attempt = (): unknown => (this.failure || this.released ? undefined : write());
    const fail = (error: unknown): void => void (this.failure ??= { error });
    try {
      const writing = this.pending ? this.pending.then(attempt) : attempt();
      if (isThenable(writing)) this.pending = writing.then(undefined, fail);
    } catch (error) {
      fail(error);
    }
  }
}
