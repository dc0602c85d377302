import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import * as z from 'zod';
import type { Logger } from '../../../operators/types.js';
import { safeLogger } from '../../async/detached.js';
import { messageOf } from '../../errors/errors.js';
import { callback, checked, checkOptions } from '../../messages/options.js';
import { checkCursor, oldestFirst, pageOf, type Listed } from '../../sessions/listing.js';
import type { DeferredCall, SessionPage, SessionQuery, Store } from '../../sessions/store.js';
import { codeOf, makePrivateFolder, namesIn } from '../files.js';
import { DRAFT, dropDraft, readCalls } from './deferred-file.js';
import { Folder, hashIn, hashOf, nameFor } from './folder.js';
import { lockFile } from './lock-file.js';
import { Presence } from './presence.js';
import { readFirstEntry, readTranscript } from './read.js';
import { Recent } from './recent.js';
import { openFile } from './session-file.js';

const NAME = /^([a-z\d]+-)*[a-f\d]{32}$/;
const EXTENSION = '.jsonl';

function listed(file: string, name: string, parent: string | undefined): Listed | undefined {
  const header = readFirstEntry(file);
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!header || !stats) return undefined;
  if (header.type !== 'session' || typeof header.sessionKey !== 'string' || nameFor(header.sessionKey) !== name) {
    throw new Error(`${file} does not start with the header of the session that it is named after`);
  }
  if (parent !== undefined && header.parent !== parent) return undefined;
  return { cursor: name, sessionKey: header.sessionKey, updatedAt: Math.round(stats.mtimeMs) };
}

/** In the order of the files' names. Only a header tells a file's key, so one that has none goes to `leftOut`. */
export async function listSessions(
  folder: Folder,
  { after, limit, parent }: SessionQuery & { readonly limit: number },
  leftOut: (file: string, error: unknown) => void,
): Promise<SessionPage> {
  checkCursor(after, NAME);
  const children = parent === undefined ? undefined : await folder.childrenOf(parent);
  const names = (children?.size === 0 ? [] : await namesIn(folder.root))
    .filter((name) => name.endsWith(EXTENSION) && !name.startsWith('.'))
    .map((name) => name.slice(0, -EXTENSION.length))
    .filter((name) => name > (after ?? '') && (children?.has(hashIn(name)) ?? true))
    .sort();
  const found: Listed[] = [];
  for (const name of names) {
    const file = folder.transcriptOf(name);
    try {
      const session = listed(file, name, parent);
      if (session && found.push(session) > limit) break;
    } catch (error) {
      leftOut(file, error);
    }
  }
  return pageOf(found, limit);
}

/** Long enough to find that a holder is dead. One that lives removes its own draft. */
const SWEEP_MS = 100;

export interface JsonlStoreOptions {
  /** Told once of each damaged file that a listing leaves out. Default: the console. */
  readonly logger?: Logger;
}

const OPTIONS = z.strictObject({ logger: z.object({ warn: callback() }).optional() });

/**
 * Keeps each session as a JSONL file in `dir`, which is made on first use. Processes of one machine may share it.
 *
 * @example
 * const agent = createAgent({ model, store: jsonlStore('.turnstream/sessions') });
 */
export function jsonlStore(dir: string, options: JsonlStoreOptions = {}): Store {
  checkOptions('jsonlStore', OPTIONS, options);
  const logger = safeLogger(options.logger ?? console);
  const folder = new Folder(resolve(checked('The folder of jsonlStore is wrong', z.string().min(1), dir)));
  const presence = new Presence(folder.locks);
  const recent = new Recent();
  const reported = new Set<string>();

  function leftOut(file: string, error: unknown): void {
    // That is no fault of the file's, and the next attempt may find it.
    if (codeOf(error) === 'EMFILE' || codeOf(error) === 'ENFILE') throw error;
    if (reported.has(file)) return;
    reported.add(file);
    const reason = messageOf(error);
    logger.warn(`[sessions] Not listed: ${reason.includes(file) ? reason : `${file}: ${reason}`}`);
  }

  /** A draft that a crash left holds raw arguments, and its session may never be opened again. */
  async function sweep(name: string): Promise<void> {
    const free = await lockFile(folder.locks, hashIn(name), presence, AbortSignal.timeout(SWEEP_MS));
    try {
      dropDraft(folder.callsOf(name));
    } finally {
      await free();
    }
  }

  async function allDeferred(): Promise<DeferredCall[]> {
    const calls: DeferredCall[] = [];
    for (const entry of await namesIn(folder.deferred)) {
      const [name = ''] = entry.split('.');
      const file = join(folder.deferred, entry);
      if (file === folder.callsOf(name) + DRAFT) await sweep(name).catch(() => undefined);
      if (file !== folder.callsOf(name)) continue;
      try {
        calls.push(...readCalls(file));
      } catch (error) {
        leftOut(file, error);
      }
    }
    return oldestFirst(calls);
  }

  return {
    async open(sessionKey, { signal, live }) {
      makePrivateFolder(folder.root);
      const free = await lockFile(folder.locks, hashOf(sessionKey), presence, signal);
      try {
        return await openFile(folder, nameFor(sessionKey), { live }, recent, free);
      } catch (error) {
        await free();
        throw error;
      }
    },
    read(sessionKey, options = {}) {
      const file = folder.transcriptOf(nameFor(sessionKey));
      const stats = statSync(file, { throwIfNoEntry: false });
      return stats ? (recent.get(file, stats, options) ?? readTranscript(file, options)).entries.slice() : [];
    },
    list: (query) => listSessions(folder, query, leftOut),
    deferred: (sessionKey) =>
      sessionKey === undefined ? allDeferred() : readCalls(folder.callsOf(nameFor(sessionKey))),
  };
}
