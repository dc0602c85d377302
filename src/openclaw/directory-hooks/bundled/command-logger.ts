import { appendFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { makePrivateFolder, PRIVATE_FILE } from '../../../storage/files.js';
import type { InternalEvent } from '../../host/internal-events.js';
import type { FoundHook } from '../hook.js';
import { manifestOf } from '../manifest.js';

export const COMMAND_LOG_VERSION = 1;

export const commandLogIn = (stateDir: string): string => join(stateDir, 'logs', 'commands.log');

async function handler({ timestamp, action, sessionKey, context }: InternalEvent): Promise<void> {
  const { stateDir, senderId = 'unknown', commandSource: source = 'unknown' } = context;
  const file = commandLogIn(stateDir as string);
  const line = JSON.stringify({ version: COMMAND_LOG_VERSION, timestamp, action, sessionKey, senderId, source });
  makePrivateFolder(dirname(file));
  await appendFile(file, `${line}\n`, PRIVATE_FILE);
}

export const commandLogger: FoundHook = {
  manifest: manifestOf('command-logger', 'Logs /new, /reset and /stop to logs/commands.log', ['command']),
  source: 'bundled',
  handler,
};
