// What forgetting takes out of each kind of file that we write.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { COMMAND_LOG_VERSION } from '../../openclaw/directory-hooks/bundled/command-logger.js';
import { headingOf, originOf } from '../../openclaw/workspace/notes.js';
import { AUDIT_VERSION } from '../../plugins/audit.js';
import { RECORDING_VERSION, type RecordedTurn } from '../../replay/recording.js';
import { namesIn } from '../../storage/files.js';
import { editLines, type Fields } from './edit-lines.js';

export type EraseIn = (path: string, sessionKeys: ReadonlySet<string>) => Promise<void>;

const cluesTo = (keys: ReadonlySet<string>): string[] => [...keys].map((key) => `"sessionKey":${JSON.stringify(key)}`);

/** The lines stay, since they are the record of what was done. */
const without =
  (fields: readonly string[], version?: number): EraseIn =>
  (file, keys) =>
    editLines(file, {
      version,
      clues: cluesTo(keys),
      edit: (record) =>
        keys.has(record.sessionKey as string) && fields.some((field) => field in record)
          ? Object.fromEntries(Object.entries(record).filter(([field]) => !fields.includes(field)))
          : record,
    });

export const inAudit = without(['content', 'params', 'reason'], AUDIT_VERSION);
export const inLog = without(['content', 'params', 'text', 'title', 'label', 'reason', 'error']);
export const inCommandLog = without(['sessionKey', 'senderId'], COMMAND_LOG_VERSION);

export const inRecording: EraseIn = (file, keys) => {
  const headings = [...keys].map((key) => JSON.stringify(headingOf(key)).slice(1, -1));
  function edit(record: Fields): Fields | undefined {
    const { message, decisions = [] } = record as Partial<RecordedTurn>;
    if (message && keys.has(message.sessionKey)) return undefined;
    // Another session's turn holds the notes that were in its prompt.
    const quoting = decisions.filter(({ answer = '' }) => {
      const json = JSON.stringify(answer);
      return headings.some((heading) => json.includes(heading));
    });
    if (quoting.length === 0) return record;
    return {
      ...record,
      decisions: decisions.map((one) => (quoting.includes(one) ? { ...one, answer: undefined } : one)),
    };
  }
  return editLines(file, { version: RECORDING_VERSION, clues: [...cluesTo(keys), ...headings], edit });
};

export const inRecordings: EraseIn = async (dir, keys) => {
  for (const name of await namesIn(dir)) if (name.endsWith('.jsonl')) await inRecording(join(dir, name), keys);
};

export const inNotes: EraseIn = async (dir, keys) => {
  for (const name of await namesIn(dir)) {
    const origin = name.endsWith('.md') ? await originOf(join(dir, name)) : undefined;
    if (origin && keys.has(origin.sessionKey)) await rm(join(dir, name), { force: true });
  }
};
