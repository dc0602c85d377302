import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import * as z from 'zod';
import type { Logger } from '../../../operators/types.js';
import { safeLogger } from '../../async/detached.js';
import { messageOf } from '../../errors/errors.js';
import { callback, checked, checkOptions } from '../../messages/options.js';
import { oldestFirst } from '../../sessions/listing.js';
import type { DeferredCall, Store } from '../../sessions/store.js';
import { codeOf, makePrivateFolder, namesIn } from '../files.js';
import { DRAFT, dropDraft, readCalls } from './deferred-file.js';
import { Folder, hashIn, hashOf, nameFor } from './folder.js';
import { listSessions } from './list.js';
import { lockFile } from './lock-file.js';
import { Presence } from './presence.js';
import { readTranscript } from './read.js';
import { Recent } from './recent.js';
import { openFile } from './session-file.js';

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
