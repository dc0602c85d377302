// What forgetting takes out of each kind of file that we write, and where a config has such files.
import { rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import * as z from 'zod';
import { COMMAND_LOG_VERSION, commandLogIn } from '../../openclaw/directory-hooks/bundled.js';
import { notesIn, originOf } from '../../openclaw/workspace/owner.js';
import { AUDIT_VERSION } from '../../plugins/audit.js';
import { RECORDING_VERSION, type RecordedTurn } from '../../replay/recording.js';
import { namesIn } from '../../storage/files.js';
import { Lock } from '../../async/lock.js';
import { messageOf } from '../../errors/errors.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import { onForget, type CatchUp, type Eraser } from '../../hooks/forgetting.js';
import { parsed } from '../../messages/json.js';
import { checkOptions } from '../../messages/options.js';
import { workspaceDirOf } from '../../openclaw/config.js';
import { auditFile } from '../../openclaw/loader/built-in.js';
import { agentIdsIn } from '../config/agents.js';
import type { LoadedConfig } from '../config/load.js';
import { editLines, type Fields } from './edit-lines.js';

/** Up to what time a session's text is to go, if any is. What its key has said since belongs to a new session. */
type Until = (sessionKey: string) => number | undefined;

type EraseIn = (path: string, until: Until) => Promise<void>;

/** What does not say when it was written counts as old. */
function isGone(until: Until, sessionKey: unknown, written: unknown): boolean {
  const last = typeof sessionKey === 'string' ? until(sessionKey) : undefined;
  return last !== undefined && !(new Date(written as string | number).getTime() > last);
}

// Anyone's text may look like these. Without the bound on escapes, far above any key's, it could overflow the stack.
const KEY = /"sessionKey":("[^"\\]*(?:\\.[^"\\]*){0,100000}")/g;
/** A note's heading inside a JSON string, where its key is escaped twice. It looks ahead, so a false one hides no other. */
const HEADING = /# Session (?=(\\"[^"\\]*(?:\\\\(?:\\.|[^\\])[^"\\]*){0,100000}\\"))/g;

const unquoted = (json: string): string => (parsed(json) as string | undefined) ?? '';

// These read the text, since a line that a crash cut short cannot be parsed.
const keysIn = (json: string): string[] => Array.from(json.matchAll(KEY), ([, key = '']) => unquoted(key));
const quotedIn = (json: string): string[] =>
  Array.from(json.matchAll(HEADING), ([, key = '']) => unquoted(unquoted(`"${key}"`)));

/** The lines stay, since they are the record of what was done. */
const without =
  (fields: readonly string[], version?: number): EraseIn =>
  (file, until) =>
    editLines(file, {
      version,
      picks: (line) => keysIn(line).some((key) => until(key) !== undefined),
      edit: (record) =>
        isGone(until, record.sessionKey, record.time ?? record.timestamp) && fields.some((field) => field in record)
          ? Object.fromEntries(Object.entries(record).filter(([field]) => !fields.includes(field)))
          : record,
    });

const inAudit = without(['content', 'params', 'reason'], AUDIT_VERSION);
const inLog = without(['content', 'params', 'text', 'title', 'label', 'reason', 'error']);
const inCommandLog = without(['sessionKey', 'senderId'], COMMAND_LOG_VERSION);

const inRecording: EraseIn = (file, until) => {
  function edit(record: Fields): Fields | undefined {
    const { time, message, terms = {}, decisions = [] } = record as Partial<RecordedTurn>;
    const gone = (sessionKey?: string): boolean => isGone(until, sessionKey, time);
    if (gone(message?.sessionKey)) return undefined;
    // A subagent or a one-off has its parent's words, and may have stored nothing by which it could be found.
    if (gone(terms.parent?.sessionKey) && (terms.subagent ?? terms.oneOff)) return undefined;
    // Another session's turn holds the notes that were in its prompt.
    const quoting = decisions.filter(({ answer = '' }) => quotedIn(JSON.stringify(answer)).some(gone));
    if (quoting.length === 0) return record;
    return {
      ...record,
      decisions: decisions.map((one) => (quoting.includes(one) ? { ...one, answer: undefined } : one)),
    };
  }
  const picks = (line: string): boolean => [...keysIn(line), ...quotedIn(line)].some((key) => until(key) !== undefined);
  return editLines(file, { version: RECORDING_VERSION, picks, edit });
};

const inRecordings: EraseIn = async (dir, until) => {
  for (const name of await namesIn(dir)) if (name.endsWith('.jsonl')) await inRecording(join(dir, name), until);
};

const inNotes: EraseIn = async (dir, until) => {
  for (const name of await namesIn(dir)) {
    const origin = name.endsWith('.md') ? await originOf(join(dir, name)) : undefined;
    if (isGone(until, origin?.sessionKey, origin?.ended)) await rm(join(dir, name), { force: true });
  }
};

type Place = readonly [path: string, eraseIn: EraseIn];

const at = (baseDir: string, file: unknown, eraseIn: EraseIn): Place[] =>
  typeof file === 'string' ? [[resolve(baseDir, file), eraseIn]] : [];

/** Also those of what is switched off, since it may have been on. */
function placesOf(loaded: LoadedConfig): Place[] {
  const { config, baseDir, stateDir } = loaded;
  const folders = [baseDir, ...agentIdsIn(config).map((id) => workspaceDirOf(loaded, id))];
  return [
    ...folders.map((dir): Place => [notesIn(dir), inNotes]),
    [join(stateDir, 'recordings'), inRecordings],
    ...at(baseDir, config.recording?.file, inRecording),
    [auditFile(loaded), inAudit],
    [auditFile(loaded, config.plugins?.entries?.audit?.config?.file), inAudit],
    [commandLogIn(stateDir), inCommandLog],
    ...at(baseDir, config.log?.file, inLog),
  ];
}

async function inEach(places: Iterable<Place>, work: (...place: Place) => Promise<void>): Promise<void> {
  const failures: string[] = [];
  for (const [path, eraseIn] of places) {
    await work(path, eraseIn).catch((error: unknown) => failures.push(`Cannot erase in ${path}: ${messageOf(error)}`));
  }
  if (failures.length > 0) throw new Error(failures.join('. '));
}

/** Gives the remover. */
function eraseAt(hooks: object, places: Iterable<Place>): () => void {
  const passes = new Lock();
  const waiting = new Set<string>();
  let next: Promise<void> | undefined;
  // A pass reads whole files, so the sessions that come up during one share the next.
  const eraser: Eraser = (sessionKeys) => {
    for (const key of sessionKeys) waiting.add(key);
    return (next ??= passes.run(() => {
      const keys = new Set(waiting);
      waiting.clear();
      next = undefined;
      return inEach(places, (path, eraseIn) => eraseIn(path, (key) => (keys.has(key) ? Infinity : undefined)));
    }));
  };
  // No list of forgotten keys is kept, so a first pass, which erases nothing, finds the keys to ask about.
  const catchUp: CatchUp = (forgottenAt) =>
    inEach(places, async (path, eraseIn) => {
      const named = new Set<string>();
      await eraseIn(path, (key) => void named.add(key));
      const times = await forgottenAt([...named]);
      if (times.size > 0) await passes.run(() => eraseIn(path, (key) => times.get(key)));
    });
  return onForget(hooks, eraser, catchUp);
}

/** Makes forgetting reach the files of a config. Gives the function that adds those of a later one. */
export function eraseFilesOf(hooks: Hooks, loaded: LoadedConfig): (later: LoadedConfig) => void {
  const places = new Map(placesOf(loaded));
  eraseAt(hooks, places);
  return (later) => placesOf(later).forEach((place) => places.set(...place));
}

/** Files of JSON lines that your program writes. */
export interface SessionFiles {
  /** Written from `record`. */
  readonly recording?: string;
  /** Written by `audit`. */
  readonly audit?: string;
  /** Written by `logTo` and pino. */
  readonly log?: string;
}

const file = z.string().min(1).optional();
const schema = z.strictObject({ recording: file, audit: file, log: file });

/**
 * Makes `forget`, on every agent with these hooks, erase the session's text in these files. Gives the remover. The text
 * is overwritten with spaces, so other processes can go on appending. Call it before `gateway.start`, which on
 * PostgreSQL erases what was forgotten while the gateway was down.
 *
 * @example
 * eraseOnForget(hooks, { recording: 'today.jsonl', audit: 'audit.jsonl' });
 */
export function eraseOnForget(hooks: Pick<Hooks, 'use'>, files: SessionFiles): () => void {
  const { recording, audit, log } = checkOptions('eraseOnForget', schema, files);
  return eraseAt(hooks, [...at('', recording, inRecording), ...at('', audit, inAudit), ...at('', log, inLog)]);
}
