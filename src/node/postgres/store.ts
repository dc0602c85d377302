import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { TRANSCRIPT_VERSION, type Entry, type OpenSession, type Store } from '../../sessions/store.js';
import { idOf, json, SILENCE_MS, type Database } from './database.js';
import type { Lease, Leases } from './leases.js';
import type { Presence } from './presence.js';

const LONGEST_PAUSE_MS = 250;

// Each of these statements starts with the values $1 session, $2 hold, $3 run and $4 lease.
/** A turn that a job started may go on only while the job is in this gateway's hands. */
const LEASED = '($3::bigint IS NULL OR EXISTS (SELECT FROM turnstream.runs WHERE seq = $3 AND lease = $4 AND running))';

/** The advisory lock can be had only if the holder's gateway is gone. */
const TAKE = `
  INSERT INTO turnstream.sessions (id, hold, session_key, gateway, transcript) SELECT $1, $2, $5, $6, $2 WHERE ${LEASED}
  ON CONFLICT (id) DO UPDATE SET hold = excluded.hold, gateway = excluded.gateway
  WHERE sessions.hold IS NULL OR pg_try_advisory_xact_lock_shared(sessions.gateway)
  RETURNING transcript`;

/** The row lock makes whoever takes the session over wait for this entry, and so see it. */
const APPEND = `
  INSERT INTO turnstream.entries
  SELECT transcript, $5, $6 FROM turnstream.sessions WHERE id = $1 AND hold = $2 AND ${LEASED} FOR SHARE
  RETURNING 1`;

const ARCHIVE = `
  WITH old AS (
    SELECT transcript, session_key FROM turnstream.sessions WHERE id = $1 AND hold = $2 AND ${LEASED} FOR UPDATE
  ), kept AS (INSERT INTO turnstream.archives SELECT * FROM old)
  UPDATE turnstream.sessions SET transcript = gen_random_uuid() FROM old WHERE id = $1 RETURNING 1`;

const READ = `
  SELECT entry FROM turnstream.entries
  WHERE transcript = (SELECT transcript FROM turnstream.sessions WHERE id = $1) ORDER BY position`;

function parse(rows: readonly { entry: string }[]): Entry[] {
  const entries = rows.map(({ entry }) => JSON.parse(entry) as Entry);
  const [header] = entries;
  if (header?.type === 'session' && header.version > TRANSCRIPT_VERSION) {
    throw new Error(
      `The transcript has format version ${header.version}, and this release reads up to ${TRANSCRIPT_VERSION}. Upgrade turnstream`,
    );
  }
  return entries;
}

/** One turn's hold on a session's row. Every write names the hold, so one that was taken over writes nothing. */
class HeldSession implements OpenSession {
  entries: readonly Entry[] = [];
  private readonly id: string;
  private readonly hold = randomUUID();
  private length = 0;
  /** Stays rejected after a failure, so the stored transcript is a prefix of the true one. */
  private writes: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly db: Database,
    private readonly presence: Presence,
    private readonly sessionKey: string,
    private readonly lease: Lease | undefined,
  ) {
    this.id = idOf(sessionKey);
  }

  /** False while somebody else holds it. */
  async take(): Promise<boolean> {
    const [row] = await this.fenced<{ transcript: string }>(TAKE, json(this.sessionKey), this.presence.id);
    // A new session's transcript is named after its first hold.
    if (row && row.transcript !== this.hold) this.entries = parse(await this.query(READ, this.id));
    this.length = this.entries.length;
    return row !== undefined;
  }

  async append(entry: Entry): Promise<void> {
    await this.write(APPEND, this.length++, json(entry));
  }

  async archive(): Promise<undefined> {
    if (this.length === 0) return;
    this.length = 0;
    await this.write(ARCHIVE);
  }

  /** What was appended is committed already, so a fault here does not fail the turn. */
  async release(): Promise<void> {
    await this.writes.catch(() => undefined);
    const free = (): Promise<unknown> =>
      this.db
        .rows(
          'UPDATE turnstream.sessions SET hold = NULL, gateway = NULL WHERE id = $1 AND hold = $2',
          this.id,
          this.hold,
        )
        .catch(() => this.presence.closed || setTimeout(() => void free(), LONGEST_PAUSE_MS).unref());
    await free();
  }

  private write(text: string, ...values: unknown[]): Promise<unknown> {
    return (this.writes = this.writes.then(async () => {
      if ((await this.fenced(text, ...values)).length > 0) return;
      this.lease?.lose();
      throw new Error('The session is no longer held by this turn, and takes no more of its writes');
    }));
  }

  private fenced<Row>(text: string, ...values: unknown[]): Promise<Row[]> {
    return this.query(text, this.id, this.hold, this.lease?.seq, this.lease?.retryCount, ...values);
  }

  /** The database's fault is not the job's: giving up the lease has it resumed, where a failed turn would end it. */
  private async query<Row>(text: string, ...values: unknown[]): Promise<Row[]> {
    try {
      return await this.db.rows<Row>(text, ...values);
    } catch (error) {
      this.lease?.lose();
      throw error;
    }
  }
}

export function postgresStore(db: Database, presence: Presence, leases: Leases): Store {
  async function waitFor(session: HeldSession, lease: Lease | undefined, signal: AbortSignal): Promise<void> {
    const since = performance.now();
    for (let pause = 5; !(await session.take()); pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      // A turn that no job started may take long. The job goes back to the queue, before `limits.storeMs` can fail it.
      if (lease && performance.now() - since > SILENCE_MS / 2) {
        await leases.release(lease).finally(() => lease.lose());
      }
      await sleep(pause);
      signal.throwIfAborted();
    }
  }

  return {
    async open(sessionKey, { signal, runId }) {
      signal.throwIfAborted();
      const lease = leases.of(runId);
      const session = new HeldSession(db, presence, sessionKey, lease);
      try {
        await waitFor(session, lease, signal);
        return session;
      } catch (error) {
        // A statement whose answer was lost may still have taken the hold.
        await session.release();
        throw error;
      }
    },
    read: async (sessionKey) => parse(await db.rows(READ, idOf(sessionKey))),
  };
}
