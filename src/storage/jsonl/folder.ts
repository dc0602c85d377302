import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { namesIn } from '../files.js';

/** Of UTF-16, since UTF-8 would merge lone surrogates. */
export const hashOf = (sessionKey: string): string =>
  createHash('sha256').update(sessionKey, 'utf16le').digest('hex').slice(0, 32);

/** A readable start, then the hash that tells keys apart. */
export function nameFor(sessionKey: string): string {
  const words =
    sessionKey
      .slice(0, 48)
      .toLowerCase()
      .match(/[a-z\d]+/g) ?? [];
  return [...words, hashOf(sessionKey)].join('-');
}

/** The hash of the key, from what `nameFor` gave. */
export const hashIn = (name: string): string => name.slice(name.lastIndexOf('-') + 1);

/** Where everything is in a store's folder. A `name` is what `nameFor` gives for a session's key. */
export class Folder {
  readonly locks: string;
  readonly archives: string;
  readonly deferred: string;
  readonly children: string;

  constructor(readonly root: string) {
    this.locks = join(root, '.locks');
    this.archives = join(root, 'archive');
    this.deferred = join(root, 'deferred');
    this.children = join(root, 'children');
  }

  transcriptOf(name: string): string {
    return join(this.root, `${name}.jsonl`);
  }

  callsOf(name: string): string {
    return join(this.deferred, `${name}.json`);
  }

  /** An empty file, by which a parent's sessions are found without reading every header. */
  linkOf(parent: string, name: string): string {
    return join(this.children, `${hashOf(parent)}.${hashIn(name)}`);
  }

  /** The hashes of the sessions that are linked to this one. */
  async childrenOf(parent: string): Promise<Set<string>> {
    const start = `${hashOf(parent)}.`;
    const links = (await namesIn(this.children)).filter((link) => link.startsWith(start));
    return new Set(links.map((link) => link.slice(start.length)));
  }
}

/** Where the command keeps its store. */
export const sessionsDir = ({ stateDir }: { readonly stateDir: string }): string => join(stateDir, 'sessions');
