import { statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import * as z from 'zod';
import type { Logger } from '../../../operators/types.js';
import { safeLogger } from '../../async/detached.js';
import { messageOf } from '../../errors/errors.js';
import { callback, checked, checkOptions } from '../../messages/options.js';
import { keyStartsWith, oldestFirst } from '../../sessions/listing.js';
import type { DeferredCall, Store } from '../../sessions/store.js';
import { codeOf, makePrivateFolder, namesIn } from '../files.js';
import { Children } from './children.js';
import { DRAFT, dropDraft, readCalls } from './deferred-file.js';
import { Folder, hashIn, hashOf, nameFor, startOfNames } from './folder.js';
import { Lister } from './list.js';
import { lockFile } from './lock-file.js';
import { Presence } from './presence.js';
import { parentIn, readFirstEntry, readTranscript } from './read.js';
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
 * Reads and appends are synchronous, and only flushes run in the background.
 *
 * A turn holds its session, and others wait in arrival order for up to `limits.storeMs`. A holder listens on a socket in
 * `.locks/` (a named pipe on Windows), so one that dies frees its sessions at once, and one that is paused keeps them.
 * Where the file system cannot hold a socket, the process id is checked. An idle session holds no file descriptor. The
 * live parts of transcripts of 32 KiB or more stay parsed for 60 s, up to a sixteenth of the heap's limit in all.
 *
 * Entries are flushed to disk before the turn's outcome is given. A damaged line or a newer version fails the turn, and
 * nothing is changed. Only a last line that a crash cut short is set aside. A BOM, CRLF and blank lines are ignored.
 *
 * @example
 * const agent = createAgent({ model, store: jsonlStore('.turnstream/sessions') });
 */
export function jsonlStore(dir: string, options: JsonlStoreOptions = {}): Store {
  checkOptions('jsonlStore', OPTIONS, options);
  const logger = safeLogger(options.logger ?? console);
  const folder = new Folder(resolve(checked('The folder of jsonlStore is wrong', z.string().min(1), dir)));
  const presence = new Presence(folder.locks);
  const children = new Children(folder);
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

  /** Removes what a crash left of a session that may never be opened again. It is left to a holder that lives. */
  async function sweep(name: string, tidy: () => unknown): Promise<void> {
    const free = await lockFile(folder.locks, hashIn(name), presence, AbortSignal.timeout(SWEEP_MS));
    try {
      await tidy();
    } finally {
      await free();
    }
  }

  async function dropLink(parent: string, name: string): Promise<void> {
    const isStale = (): boolean => parentIn(readFirstEntry(folder.transcriptOf(name))) !== parent;
    await sweep(name, () => isStale() && children.unlink(parent, name)).catch(() => undefined);
  }

  async function allDeferred(prefix = ''): Promise<DeferredCall[]> {
    const start = startOfNames(prefix);
    const entries = new Set((await namesIn(folder.deferred)).filter((entry) => entry.startsWith(start)));
    const names = new Set([...entries].map((entry) => entry.split('.')[0] ?? ''));
    // A draft holds raw arguments. These go first: during the wait for a holder, what has been read would go stale.
    for (const name of names) {
      const file = folder.callsOf(name);
      if (entries.has(basename(file) + DRAFT)) await sweep(name, () => dropDraft(file)).catch(() => undefined);
    }
    const calls: DeferredCall[] = [];
    for (const name of names) {
      const file = folder.callsOf(name);
      try {
        calls.push(...readCalls(file));
      } catch (error) {
        leftOut(file, error);
      }
    }
    return oldestFirst(calls.filter(keyStartsWith(prefix)));
  }

  const lister = new Lister({ folder, children, leftOut, dropLink });

  return {
    async open(sessionKey, { signal, live }) {
      makePrivateFolder(folder.root);
      const free = await lockFile(folder.locks, hashOf(sessionKey), presence, signal);
      try {
        return await openFile({ folder, children, recent }, nameFor(sessionKey), { live }, free);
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
    list: (query) => lister.page(query),
    deferred: (sessionKey, { prefix } = {}) =>
      sessionKey === undefined ? allDeferred(prefix) : readCalls(folder.callsOf(nameFor(sessionKey))),
  };
}
