// A session's deferred calls are one JSON array. It is replaced by writing a draft beside it, and renaming that.
import { existsSync, mkdirSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { DeferredCall } from '../../sessions/store.js';
import { codeOf, PRIVATE_FILE, PRIVATE_FOLDER, readText, remove } from '../files.js';
import { flushFile, flushFolder } from './flush.js';

export const DRAFT = '.draft';

function isCall(value: unknown): boolean {
  const { version, sessionKey } = Object(value) as Partial<DeferredCall>;
  return typeof version === 'number' && typeof sessionKey === 'string';
}

export function readCalls(file: string): readonly DeferredCall[] {
  // Most sessions have none, and asking is several times cheaper than an error.
  if (!statSync(file, { throwIfNoEntry: false })) return [];
  try {
    const calls: unknown = JSON.parse(readText(file));
    if (Array.isArray(calls) && calls.every(isCall)) return calls as DeferredCall[];
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return [];
    // The parser's message quotes the text, which no guard has masked.
    if (!(error instanceof SyntaxError)) throw error;
  }
  throw new Error(`${file} is not a list of deferred calls. Nothing was changed. Repair it, or delete it to drop them`);
}

/** For the holder: removes what a crash in `writeCalls` left. */
export function dropDraft(file: string): void {
  if (existsSync(file + DRAFT)) remove(file + DRAFT);
}

/** For the holder. */
export async function writeCalls(file: string, json: string): Promise<void> {
  const dir = dirname(file);
  const made = mkdirSync(dir, PRIVATE_FOLDER);
  try {
    writeFileSync(file + DRAFT, `${json}\n`, PRIVATE_FILE);
    await flushFile(file + DRAFT);
    renameSync(file + DRAFT, file);
  } finally {
    dropDraft(file);
  }
  await Promise.all([flushFolder(dir), made && flushFolder(dirname(dir))]);
}

/** For the holder. */
export async function eraseCalls(file: string): Promise<void> {
  if (!statSync(file, { throwIfNoEntry: false })) return;
  remove(file);
  await flushFolder(dirname(file));
}
