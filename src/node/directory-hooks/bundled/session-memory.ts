import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { InternalEvent } from '../../../plugins/internal-events.js';
import { codeOf, PRIVATE_FILE, PRIVATE_FOLDER } from '../../jsonl/files.js';
import type { FoundHook } from '../hook.js';
import { manifestOf } from '../manifest.js';

interface Context {
  readonly workspaceDir: string;
  readonly sessionId: string;
  readonly hookConfig: { readonly messages?: number };
  readonly messages: readonly { readonly role: string; readonly content: string }[];
}

/** YYYY-MM-DD-HHMM, in local time. */
function stampOf(time: Date): string {
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 16).replace('T', '-').replace(':', '');
}

async function handler({ sessionKey, timestamp, context }: InternalEvent): Promise<void> {
  const { workspaceDir, sessionId, hookConfig, messages } = context as unknown as Context;
  const { messages: count = 15 } = hookConfig;
  if (!Number.isInteger(count) || count < 1) {
    throw new TypeError(
      `hooks.internal.entries.session-memory.messages must be 1 or more, not ${JSON.stringify(count)}`,
    );
  }
  const said = messages.filter(({ role, content }) => content && (role === 'user' || role === 'assistant'));
  if (said.length === 0) return;
  const text = [
    `# Session ${JSON.stringify(sessionKey)}`,
    `Id ${sessionId}, ended ${timestamp.toISOString()}`,
    ...said.slice(-count).map(({ role, content }) => `${role}: ${content}`),
  ].join('\n\n');

  const dir = join(workspaceDir, 'memory');
  await mkdir(dir, PRIVATE_FOLDER);
  for (let nth = 1; ; nth++) {
    const name = `${stampOf(timestamp)}${nth > 1 ? `-${nth}` : ''}.md`;
    try {
      return await writeFile(join(dir, name), `${text}\n`, { ...PRIVATE_FILE, flag: 'wx' });
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error;
    }
  }
}

export const sessionMemory: FoundHook = {
  manifest: manifestOf('session-memory', 'Saves the end of a session to memory/ when it is reset', [
    'command:new',
    'command:reset',
    'session:auto-reset',
  ]),
  source: 'bundled',
  handler,
};
