import { closeSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import Libsql from 'libsql';
import { messageOf, UserError } from '../../errors/errors.js';
import { FullError } from '../../sessions/system-events.js';
import { makePrivateFolder } from '../files.js';
import { migrate, VERSION } from './migrations.js';

/** How long an erased message may stay in the write-ahead log. */
const SCRUB_MS = 1000;

/** The driver aborts the process on a boolean or a buffer, so nothing else can be bound. */
type Values = (string | number | null)[];

export interface Statement<Row> {
  run(...values: Values): number;
  get(...values: Values): Row | undefined;
  all(...values: Values): Row[];
}

interface Write {
  readonly work: () => unknown;
  readonly resolve: (value: never) => void;
  readonly reject: (error: unknown) => void;
}

/** One process's exclusive use of an inbox file. Writes that arrive together share one commit. */
export class Database {
  /** Called when a commit has failed, for whoever keeps something in memory that follows the tables. */
  onRollback?: () => void;
  private readonly db: Libsql.Database;
  private readonly lock: Libsql.Database;
  private writes: Write[] = [];
  private scrubbing?: NodeJS.Timeout;
  private closed = false;

  /** Without `upgrade`, a file of an older version stays so. */
  constructor(
    private readonly file: string,
    { upgrade = true } = {},
  ) {
    makePrivateFolder(dirname(file));
    this.lock = lockFor(file);
    try {
      this.db = open(file, upgrade);
    } catch (error) {
      this.unlock();
      throw new UserError(`The inbox ${file} cannot be opened: ${messageOf(error)}`);
    }
  }

  prepare<Row>(sql: string): Statement<Row> {
    const statement = this.db.prepare(sql);
    return {
      run: (...values) => statement.run(values).changes,
      get: (...values) => statement.get(values) as Row | undefined,
      all: (...values) => statement.all(values) as Row[],
    };
  }

  /** Never sees a write that is not yet committed, since a transaction begins and ends within one tick. */
  read<Value>(work: () => Value): Promise<Value> {
    return new Promise((resolve) => {
      this.checkOpen();
      resolve(work());
    });
  }

  /** Resolves once what `work` wrote is on disk. `work` may refuse with a `FullError` before it writes anything. */
  write<Value>(work: () => Value): Promise<Value> {
    return new Promise((resolve, reject) => {
      this.checkOpen();
      if (this.writes.push({ work, resolve, reject }) === 1) setImmediate(() => this.commit());
    });
  }

  /** Deleted text is overwritten in the file at once, but stays in the log until that is emptied. */
  scrubSoon(): void {
    this.scrubbing ??= setTimeout(() => this.scrub(), SCRUB_MS).unref();
  }

  close(): void {
    if (this.closed) return;
    this.commit();
    this.scrub();
    this.closed = true;
    this.db.close();
    this.unlock();
  }

  private checkOpen(): void {
    if (this.closed) throw new Error(`The inbox ${this.file} is closed`);
  }

  private commit(): void {
    const writes = this.writes.splice(0);
    if (writes.length === 0) return;
    try {
      this.db.exec('BEGIN IMMEDIATE');
      const answers = writes.map(attempt);
      this.db.exec('COMMIT');
      for (const answer of answers) answer();
    } catch (error) {
      for (const { reject } of writes) reject(error);
      // After a full disk, SQLite has usually rolled back by itself.
      if (this.db.inTransaction) this.db.exec('ROLLBACK');
      this.onRollback?.();
    }
  }

  private scrub(): void {
    clearTimeout(this.scrubbing);
    this.scrubbing = undefined;
    try {
      this.db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    } catch {
      // On a full disk the log stays, and holds all that was committed. The next write reports the fault.
    }
  }

  private unlock(): void {
    this.lock.exec('ROLLBACK');
    this.lock.close();
  }
}

function attempt({ work, resolve, reject }: Write): () => void {
  try {
    const value = work();
    return () => resolve(value as never);
  } catch (error) {
    if (error instanceof FullError) return () => reject(error);
    throw error;
  }
}

/** A transaction that stays open on a file of its own. The system ends it when the process dies. */
function lockFor(file: string): Libsql.Database {
  const lock = new Libsql(`${file}.lock`);
  try {
    lock.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
    return lock;
  } catch (error) {
    lock.close();
    if ((error as { code?: unknown }).code !== 'SQLITE_BUSY') throw error;
    throw new UserError(`Another gateway is using ${file}. To run several, give them one databaseUrl`, {
      cause: error,
    });
  }
}

function open(file: string, upgrade: boolean): Libsql.Database {
  // It holds messages that no guard has seen. SQLite gives its log the same mode.
  closeSync(openSync(file, 'a', 0o600));
  const db = new Libsql(file);
  try {
    // The driver lets go only when its last owner's process ends, and locks the file once more to do so.
    db.exec('PRAGMA busy_timeout = 5000');
    const { user_version: version } = db.prepare('PRAGMA user_version').get([]) as { user_version: number };
    if (version > VERSION) throw new Error(`it has version ${version}, and this turnstream reads up to ${VERSION}`);
    db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON');
    if (upgrade || version === 0) migrate(db, version);
    // From here on, a wait would stall the gateway.
    db.exec('PRAGMA busy_timeout = 0');
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}
