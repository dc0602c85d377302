import type { PoolClient } from 'pg';
import { defer, distinctUntilChanged, exhaustMap, finalize, interval, Subject, timer } from 'rxjs';
import type { Observable, Subscription } from 'rxjs';
import { lockKey, PULSE_MS, SILENCE_MS, type Database } from './database.js';
import { newLockKey } from './link.js';

export const CHANNEL = 'turnstream';

/**
 * A gateway's standing connection. It hears the other gateways, and holds an advisory lock by which they see that this
 * one is alive. The server drops the lock when the gateway dies or falls silent.
 */
export class Presence {
  readonly heard$ = new Subject<string>();
  /** The lock's key. Each connection has a new one, so nothing stays held across a restart of the database. */
  id = '';
  private client?: PoolClient;
  private pulse?: Subscription;

  constructor(private readonly db: Database) {}

  async open(onFault: (error: unknown) => void): Promise<void> {
    await this.show();
    this.pulse = interval(PULSE_MS / 2)
      .pipe(exhaustMap(() => this.show().catch(onFault)))
      .subscribe();
  }

  get closed(): boolean {
    return this.pulse?.closed ?? false;
  }

  /** Cold: emits whether this gateway holds the name's lock. That is on this connection, and so ends with it. */
  lead(name: string): Observable<boolean> {
    const key = lockKey(`lead:${name}`);
    return defer(() => {
      let holder: PoolClient | undefined;
      let trying = Promise.resolve(false);
      const holds = async (): Promise<boolean> => {
        const { client } = this;
        if (holder === client) return client !== undefined;
        const answer = await client?.query<{ got: boolean }>(`SELECT pg_try_advisory_lock(${key}) AS got`);
        holder = answer?.rows[0]?.got ? client : undefined;
        return holder !== undefined;
      };
      const release = (): unknown => holder?.query(`SELECT pg_advisory_unlock(${key})`);
      return timer(0, PULSE_MS / 2).pipe(
        exhaustMap(() => (trying = holds().catch(() => false))),
        distinctUntilChanged(),
        // If this fails, the connection has gone, and the lock with it.
        finalize(() => void trying.then(release).catch(() => undefined)),
      );
    });
  }

  close(): void {
    this.pulse?.unsubscribe();
    this.drop();
  }

  private async show(): Promise<void> {
    try {
      await (this.client ? this.client.query('SELECT') : this.enter());
    } catch (error) {
      this.drop();
      if (!this.closed) throw error;
    }
  }

  private async enter(): Promise<void> {
    const client = (this.client = await this.db.pool.connect());
    if (this.closed) return this.drop();
    const id = String(newLockKey());
    client.on('notification', ({ payload = '' }) => this.heard$.next(payload));
    client.on('error', () => this.client === client && this.drop());
    await client.query(`SET idle_session_timeout = ${SILENCE_MS}; LISTEN ${CHANNEL}; SELECT pg_advisory_lock(${id})`);
    this.id = id;
  }

  private drop(): void {
    this.client?.release(true);
    this.client = undefined;
  }
}
