import { appendFile, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { InternalEvent } from '../../../plugins/internal-events.js';
import { PRIVATE_FILE, PRIVATE_FOLDER } from '../../jsonl/files.js';
import type { FoundHook } from '../hook.js';
import { manifestOf } from '../manifest.js';

async function handler({ timestamp, action, sessionKey, context }: InternalEvent): Promise<void> {
  const { stateDir, senderId = 'unknown', commandSource: source = 'unknown' } = context;
  const logs = join(stateDir as string, 'logs');
  const line = JSON.stringify({ version: 1, timestamp, action, sessionKey, senderId, source });
  await mkdir(logs, PRIVATE_FOLDER);
  await appendFile(join(logs, 'commands.log'), `${line}\n`, PRIVATE_FILE);
}

export const commandLogger: FoundHook = {
  manifest: manifestOf('command-logger', 'Logs /new, /reset and /stop to logs/commands.log', ['command']),
  source: 'bundled',
  handler,
};
