import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../errors/user-error.js';
import { decodeText } from '../../http/decode-text.js';
import { makePrivateFolder } from '../../storage/files.js';

export const tokenFile = (stateDir: string): string => join(stateDir, 'gateway-token');

/** The operator's token that is kept in the state folder. The first start makes it. */
export function keptToken(stateDir: string): { readonly token: string; readonly file: string } {
  const file = tokenFile(stateDir);
  const draft = `${file}.${randomBytes(6).toString('hex')}`;
  makePrivateFolder(stateDir);
  // A link appears whole or not at all, and never replaces a token, so gateways that start together agree on one.
  try {
    if (!existsSync(file)) {
      writeFileSync(draft, `${randomBytes(32).toString('base64url')}\n`, { mode: 0o600, flush: true });
      linkSync(draft, file);
    }
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  } finally {
    rmSync(draft, { force: true });
  }
  return { token: readToken(file), file };
}

export function readToken(file: string): string {
  const token = decodeText(readFileSync(file), { name: file }).trim();
  if (token === '') throw new UserError(`${file} is empty. Delete it to have a new token made, or set gateway.token`);
  return token;
}
