// The notes that `session-memory` writes. Their first lines say whose they are.
import { createReadStream, statSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { attempt } from '../../errors/errors.js';

/** Room for the heading of any key that a person would use. */
const HEAD_BYTES = 65_536;
const OWNERS = " (an owner's), ended ";

export const notesIn = (workspaceDir: string): string => join(workspaceDir, 'memory');

export const headingOf = (sessionKey: string): string => `# Session ${JSON.stringify(sessionKey)}`;

export const headOf = (sessionKey: string, sessionId: string, ended: Date): string =>
  `${headingOf(sessionKey)}\n\nId ${sessionId}${OWNERS}${ended.toISOString()}`;

export interface Origin {
  readonly sessionKey: string;
  /** Releases up to 0.2.0 wrote a note for anyone's session, and did not say whose. */
  readonly owners: boolean;
}

/** Undefined for a file that is no session's note. */
export async function originOf(path: string): Promise<Origin | undefined> {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return undefined;
  const head = await text(createReadStream(path, { end: HEAD_BYTES }));
  const [, key, line = ''] = /^# Session ("[^\r\n]*")\s+(Id [^\r\n]*)/.exec(head) ?? [];
  if (key === undefined) return undefined;
  return attempt(() => ({ sessionKey: JSON.parse(key) as string, owners: line.includes(OWNERS) }));
}
