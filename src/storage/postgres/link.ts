import { randomBytes } from 'node:crypto';
import type { Pool, PoolClient, QueryConfig, QueryResult } from 'pg';
import { firstValueFrom, from, throwError, timeout } from 'rxjs';

/** The key of an advisory lock that nobody else has. */
export const newLockKey = (): bigint => randomBytes(8).readBigUInt64BE() >> 1n;

/** Each connection holds a lock of its own, by which another can find its server process, even behind a pooler. */
const tags = new WeakMap<PoolClient, bigint>();

/** SQLSTATEs with which the server ends a connection. Any other is its answer to the statement. */
const HUNG_UP = /^(08|57P|25P03)/;

function isAnswer(error: unknown): boolean {
  const { severity, code = '' } = Object(error) as { severity?: string; code?: string };
  return severity !== undefined && !HUNG_UP.test(code);
}

/** One use of one of a pool's connections. It fails if any step takes longer than `patienceMs`. */
export class Link {
  /** The connection failed, so what became of its last statement is not known. */
  broken = false;

  private constructor(
    private readonly client: PoolClient,
    private readonly patienceMs: number | undefined,
  ) {}

  /** Without `patienceMs`, the pool's own timeouts apply. */
  static async from(pool: Pool, patienceMs?: number): Promise<Link> {
    const connecting = pool.connect();
    if (patienceMs === undefined) return new Link(await connecting, patienceMs);
    const giveUp = (): Error => {
      connecting.then((late) => late.release()).catch(() => undefined);
      return new Error(`No connection within ${patienceMs} ms`);
    };
    const client$ = from(connecting).pipe(timeout({ first: patienceMs, with: () => throwError(giveUp) }));
    return new Link(await firstValueFrom(client$), patienceMs);
  }

  /** Comes before any statement that may have to be stopped. */
  async tag(): Promise<void> {
    if (tags.has(this.client)) return;
    const tag = newLockKey();
    await this.query(`SELECT pg_advisory_lock_shared(${tag})`);
    tags.set(this.client, tag);
  }

  async query(text: string, values?: unknown[]): Promise<QueryResult> {
    try {
      return await this.client.query({ text, values, query_timeout: this.patienceMs } as QueryConfig);
    } catch (error) {
      this.broken ||= !isAnswer(error);
      throw error;
    }
  }

  /** Ends the server process of a broken link, and waits for that. It then holds no lock, and nothing of it lands late. */
  async stop(other: Link): Promise<void> {
    const tag = tags.get(other.client);
    if (tag === undefined) return;
    await this.query(`
      SELECT pg_terminate_backend(pid) FROM pg_locks
      WHERE locktype = 'advisory' AND mode = 'ShareLock' AND (classid::bigint << 32) + objid::bigint = ${tag};
      SELECT pg_advisory_xact_lock(${tag})`);
  }

  release(): void {
    this.client.release();
  }

  /** Closing the connection rolls back, and unlike ROLLBACK it cannot hang on a dead network. */
  close(): void {
    this.client.release(true);
  }
}
