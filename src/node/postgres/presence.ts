import { randomBytes } from 'node:crypto';
import type { PoolClient } from 'pg';
import { exhaustMap, interval, Subject, type Subscription } from 'rxjs';
import { PULSE_MS, SILENCE_MS, type Database } from './database.js';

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

  private constructor(private readonly db: Database) {}

  static async open(db: Database, onFault: (error: unknown) => void): Promise<Presence> {
    const presence = new Presence(db);
    await presence.show();
    presence.pulse = interval(PULSE_MS / 2)
      .pipe(exhaustMap(() => presence.show().catch(onFault)))
      .subscribe();
    return presence;
  }

  get closed(): boolean {
    return this.pulse?.closed ?? false;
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
    const id = String(randomBytes(8).readBigUInt64BE() >> 1n);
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
