import { statSync } from 'node:fs';
import { checkCursor, pageOf, type Listed } from '../../sessions/listing.js';
import type { SessionPage, SessionQuery } from '../../sessions/store.js';
import { namesIn } from '../files.js';
import { hashIn, nameFor, type Folder } from './folder.js';
import { readFirstEntry } from './read.js';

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
