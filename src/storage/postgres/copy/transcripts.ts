import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../../errors/errors.js';
import type { DeferredCall, Entry } from '../../../sessions/store.js';
import { readCalls } from '../../jsonl/deferred-file.js';
import { Folder, nameFor } from '../../jsonl/folder.js';
import { readTranscript } from '../../jsonl/read.js';
import { idOf, json, type Database, type Sql } from '../database.js';
import { BLANK, callsIn, deferredAs, parentIn, readFrom } from '../sessions/columns.js';
import { newlyCopied, type Report } from './ledger.js';

interface Transcript {
  /** The same on every run, and after the file has moved to the archive. */
  readonly id: string;
  readonly sessionKey: string;
  readonly entries: readonly Entry[];
  readonly deferred: readonly DeferredCall[];
  readonly writtenAt: Date;
  readonly archived: boolean;
}

const filesIn = (dir: string): string[] =>
  (existsSync(dir) ? readdirSync(dir) : [])
    .filter((name) => name.endsWith('.jsonl') && !name.startsWith('.'))
    .map((name) => join(dir, name));

function read(folder: Folder, file: string, archived: boolean): Transcript | undefined {
  const { entries } = readTranscript(file);
  const [header] = entries;
  if (!header) return undefined;
  if (header.type !== 'session' || typeof header.sessionKey !== 'string') {
    throw new Error(`${file} does not start with a header that names its session`);
  }
  const { sessionKey, sessionId } = header;
  const deferred = archived ? [] : readCalls(folder.callsOf(nameFor(sessionKey)));
  return { id: idOf(sessionKey, sessionId), sessionKey, entries, deferred, writtenAt: statSync(file).mtime, archived };
}

/** Adds the entries that the database lacks, and says whether there were any. */
async function extend(sql: Sql, { id, entries, writtenAt }: Transcript, held: boolean): Promise<boolean> {
  const lines = entries.map(json);
  const stored = await sql.rows<{ entry: string }>(
    'SELECT entry FROM turnstream.entries WHERE transcript = $1 ORDER BY position LIMIT $2',
    id,
    lines.length,
  );
  if (stored.some(({ entry }, at) => entry !== lines[at]) || (held && stored.length < lines.length)) {
    throw new Error('the session has gone on in both places since it was copied');
  }
  await sql.rows(
    'INSERT INTO turnstream.entries SELECT $1, $2 + place - 1, entry, $4 FROM unnest($3::text[]) WITH ORDINALITY AS given (entry, place)',
    id,
    stored.length,
    lines.slice(stored.length),
    writtenAt,
  );
  return stored.length < lines.length;
}

/**
 * Makes the session's row say what the folder does. A call that was copied before and is no longer there has been
 * answered, and must not come back.
 */
async function describe(sql: Sql, { id, sessionKey, entries, deferred }: Transcript): Promise<void> {
  const session = idOf(sessionKey);
  const [row] = await sql.rows<{ deferred: string | null }>(
    'SELECT deferred FROM turnstream.sessions WHERE id = $1',
    session,
  );
  const waiting = new Set(callsIn(row?.deferred).map(json));
  const calls: DeferredCall[] = [];
  for (const call of deferred) {
    if ((await newlyCopied(sql, ['deferred', id, call])) > 0 || waiting.has(json(call))) calls.push(call);
  }
  await sql.rows(
    'UPDATE turnstream.sessions SET parent = $2, deferred = $3, read_from = $4 WHERE id = $1',
    session,
    parentIn(entries[0]),
    deferredAs(calls),
    readFrom(entries, entries.length),
  );
}

async function copy(sql: Sql, transcript: Transcript): Promise<boolean> {
  const { id, sessionKey, writtenAt, archived } = transcript;
  const session = idOf(sessionKey);
  // The update changes nothing, but locks the row against a gateway's turn.
  const [{ current, held, empty } = {}] = await sql.rows<Record<'current' | 'held' | 'empty', boolean | undefined>>(
    `INSERT INTO turnstream.sessions VALUES ($1, $2, gen_random_uuid()) ON CONFLICT (id) DO UPDATE SET id = $1
    RETURNING transcript = $3 AS current, hold IS NOT NULL AS held,
      NOT EXISTS (SELECT FROM turnstream.entries WHERE transcript = sessions.transcript) AS empty`,
    session,
    json(sessionKey),
    id,
  );
  const added = await extend(sql, transcript, Boolean(current && held));
  if (archived) {
    if (current && held) throw new Error('the session was reset here, and is in use in the database');
    if (current) await sql.rows(`UPDATE turnstream.sessions SET ${BLANK} WHERE id = $1`, session);
    const archive = 'INSERT INTO turnstream.archives VALUES ($1, $2, $3) ON CONFLICT DO NOTHING';
    await sql.rows(archive, id, json(sessionKey), writtenAt);
  } else if (added && !current) {
    if (held || !empty) throw new Error('the database has another transcript for this session');
    await sql.rows('DELETE FROM turnstream.archives WHERE transcript = $1', id);
    await sql.rows('UPDATE turnstream.sessions SET transcript = $2 WHERE id = $1', session, id);
  }
  if (added && !archived) await describe(sql, transcript);
  return added;
}

/** Each file is copied whole or not at all. Archives go first, since one may be what an earlier run left as current. */
export async function copyTranscripts(db: Database, dir: string, report: Report): Promise<void> {
  const folder = new Folder(dir);
  for (const kind of ['archives', 'transcripts'] as const) {
    for (const file of filesIn(kind === 'archives' ? folder.archives : dir)) {
      try {
        const transcript = read(folder, file, kind === 'archives');
        if (transcript && (await db.transaction((sql) => copy(sql, transcript)))) report[kind]++;
      } catch (error) {
        const reason = messageOf(error);
        report.problems.push(reason.startsWith(file) ? reason : `${file}: ${reason}`);
      }
    }
  }
}
