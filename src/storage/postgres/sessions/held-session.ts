import { randomUUID } from 'node:crypto';
import { Lock } from '../../../async/lock.js';
import type { DeferredCall, Entry, OpenSession, ReadOptions } from '../../../sessions/store.js';
import { idOf, json, type Database, type Sql } from '../database.js';
import type { Lease } from '../lease.js';
import type { Presence } from '../presence.js';
import { BLANK, callsIn, deferredAs, parentIn, readFrom } from './columns.js';
import { readEntries } from './read.js';

export const PAUSE_MS = { first: 5, most: 250 };

// Each of these statements starts with the values $1 session, $2 hold, $3 run and $4 lease.
/** A turn that a job started may go on only while the job is in this gateway's hands. */
const LEASED = '($3::bigint IS NULL OR EXISTS (SELECT FROM turnstream.runs WHERE seq = $3 AND lease = $4 AND running))';

const HELD = `id = $1 AND hold = $2 AND ${LEASED}`;

/** The advisory lock can be had only if the holder's gateway is gone. */
const TAKE = `
  INSERT INTO turnstream.sessions (id, hold, session_key, gateway, transcript) SELECT $1, $2, $5, $6, $2 WHERE ${LEASED}
  ON CONFLICT (id) DO UPDATE SET hold = excluded.hold, gateway = excluded.gateway, session_key = excluded.session_key
  WHERE sessions.hold IS NULL OR sessions.hold = $2 OR pg_try_advisory_xact_lock_shared(sessions.gateway)
  RETURNING transcript, deferred`;

/** An entry that is sent again, because the answer to it was lost, finds itself. */
const UNLESS_THERE = `
  ON CONFLICT (transcript, position) DO UPDATE SET entry = entries.entry WHERE entries.entry = excluded.entry RETURNING 1`;

/** The row lock makes whoever takes the session over wait for this entry, and so see it. */
const APPEND = `
  INSERT INTO turnstream.entries SELECT transcript, $5, $6 FROM turnstream.sessions WHERE ${HELD} FOR SHARE ${UNLESS_THERE}`;

const APPEND_WITH_PARENT = `
  WITH held AS (UPDATE turnstream.sessions SET parent = $7 WHERE ${HELD} RETURNING transcript)
  INSERT INTO turnstream.entries SELECT transcript, $5, $6 FROM held ${UNLESS_THERE}`;

const DEFER = `UPDATE turnstream.sessions SET deferred = $5 WHERE ${HELD} RETURNING 1`;

const OLD = `old AS (SELECT transcript, session_key FROM turnstream.sessions WHERE ${HELD} FOR UPDATE)`;

const ARCHIVE = `
  WITH ${OLD}, kept AS (INSERT INTO turnstream.archives SELECT * FROM old)
  UPDATE turnstream.sessions SET ${BLANK} FROM old WHERE id = $1 RETURNING 1`;

/** The row stays until the release, since it is the hold. It loses its key now, in case no release comes. */
const FORGET = `
  WITH ${OLD}, archived AS (
    DELETE FROM turnstream.archives WHERE session_key = (SELECT session_key FROM old) RETURNING transcript
  ), entries AS (
    DELETE FROM turnstream.entries
    WHERE transcript = ANY (ARRAY(SELECT transcript FROM old UNION ALL SELECT transcript FROM archived))
  ), noted AS (
    INSERT INTO turnstream.forgotten SELECT $1, now() FROM old ON CONFLICT (id) DO UPDATE SET at = excluded.at
  )
  UPDATE turnstream.sessions SET ${BLANK}, session_key = '' FROM old WHERE id = $1 RETURNING 1`;

// These two start with $1 session and $2 hold.
const FREE = `
  UPDATE turnstream.sessions SET hold = NULL, gateway = NULL, read_from = coalesce($3, read_from)
  WHERE id = $1 AND hold = $2`;

const FREE_OR_DROP = `
  WITH dropped AS (
    DELETE FROM turnstream.sessions WHERE id = $1 AND hold = $2 AND deferred IS NULL
    AND NOT EXISTS (SELECT FROM turnstream.entries WHERE transcript = sessions.transcript) RETURNING 1
  ) ${FREE} AND NOT EXISTS (SELECT FROM dropped)`;

/** One turn's hold on a session's row. Every write names the hold, so one that was taken over writes nothing. */
export class HeldSession implements OpenSession {
  entries: readonly Entry[] = [];
  deferred: readonly DeferredCall[] = [];
  private readonly id: string;
  private readonly hold = randomUUID();
  private length = 0;
  /** What was read, and what has been appended since. */
  private known: Entry[] = [];
  private forgotten = false;
  private readonly writes = new Lock();
  /** Nothing is written after a failure, so the stored transcript is a prefix of the true one. */
  private failure?: { error: unknown };

  constructor(
    private readonly db: Database,
    private readonly presence: Presence,
    private readonly sessionKey: string,
    private readonly lease: Lease | undefined,
  ) {
    this.id = idOf(sessionKey);
  }

  /** False while somebody else holds it. */
  async take(options: ReadOptions): Promise<boolean> {
    type Row = { transcript: string; deferred: string | null };
    const [row] = await this.fenced<Row>(TAKE, [json(this.sessionKey), this.presence.id]);
    if (!row) return false;
    this.deferred = callsIn(row.deferred);
    // A new session's transcript is named after its first hold.
    if (row.transcript === this.hold) return true;
    const { entries, length } = await readEntries(
      { rows: (text, ...values) => this.query(text, values) },
      this.id,
      options,
    );
    [this.entries, this.known, this.length] = [entries, entries.slice(), length];
    return true;
  }

  async append(entry: Entry): Promise<void> {
    const text = json(entry);
    const position = this.length++;
    const parent = position === 0 ? parentIn(entry) : null;
    this.known.push(entry);
    await (parent ? this.write(APPEND_WITH_PARENT, [position, text, parent]) : this.write(APPEND, [position, text]));
  }

  async setDeferred(calls: readonly DeferredCall[]): Promise<void> {
    await this.write(DEFER, [deferredAs(calls)]);
  }

  async archive(): Promise<undefined> {
    const isEmpty = this.length === 0;
    [this.known, this.length] = [[], 0];
    await (isEmpty ? this.setDeferred([]) : this.write(ARCHIVE, [], this.db.once));
  }

  async forget(): Promise<void> {
    const forgetting = this.write(FORGET);
    [this.known, this.length, this.forgotten] = [[], 0, true];
    await forgetting;
  }

  /** What was appended is committed already, so a fault here does not fail the turn. */
  async release(): Promise<void> {
    await this.writes.idle;
    const landed = !this.failure;
    const from = landed && this.length > 0 ? readFrom(this.known, this.length) : null;
    // A write that failed here may yet land, and then needs its row.
    const statement = landed && this.length === 0 ? FREE_OR_DROP : FREE;
    const free = (): Promise<unknown> =>
      this.db
        .rows(statement, this.id, this.hold, from)
        .catch(() => this.presence.closed || setTimeout(() => void free(), PAUSE_MS.most).unref());
    await free();
  }

  private write(text: string, values: unknown[] = [], sql?: Sql): Promise<unknown> {
    if (this.forgotten) throw new Error('The session has been forgotten, and takes no more writes');
    const attempt = async (): Promise<void> => {
      if ((await this.fenced(text, values, sql)).length > 0) return;
      this.lease?.lose();
      throw new Error('The session is no longer held by this turn, and takes no more of its writes');
    };
    return this.writes.run(async () => {
      if (!this.failure) await attempt().catch((error: unknown) => (this.failure = { error }));
      if (this.failure) throw this.failure.error;
    });
  }

  private fenced<Row>(text: string, values: unknown[], sql?: Sql): Promise<Row[]> {
    return this.query(text, [this.id, this.hold, this.lease?.seq, this.lease?.retryCount, ...values], sql);
  }

  /** The database's fault is not the job's: giving up the lease has it resumed, where a failed turn would end it. */
  private async query<Row>(text: string, values: unknown[], sql: Sql = this.db): Promise<Row[]> {
    try {
      return await sql.rows<Row>(text, ...values);
    } catch (error) {
      this.lease?.lose();
      throw error;
    }
  }
}
