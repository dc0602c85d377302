import { frozenCopy } from '../../hooks/copy.js';
import { decodeText } from '../../http/decode-text.js';
import { TRANSCRIPT_VERSION, type Entry } from '../../sessions/store.js';

/** What a line holds, if not an entry. */
export type NoEntry = 'blank' | 'torn' | 'is not valid JSON in UTF-8' | 'is not a transcript entry';

type Fields = Record<string, unknown>;

const fieldsOf = (value: unknown): Fields => Object(value) as Fields;

function isMessage({ role, content }: Fields): boolean {
  if (role === 'user' && typeof content === 'string') return true;
  const known = role === 'user' || role === 'assistant' || role === 'toolResult';
  return known && Array.isArray(content) && content.every((block) => typeof fieldsOf(block).type === 'string');
}

function isEntry(entry: Fields): boolean {
  switch (entry.type) {
    case 'session':
      // What a later version's header must have is not known here.
      return (
        Number(entry.version) > TRANSCRIPT_VERSION ||
        (Number.isInteger(entry.version) && typeof entry.sessionId === 'string')
      );
    case 'message':
      return isMessage(fieldsOf(entry.message));
    case 'compaction':
      return Number.isInteger(entry.replaces) && typeof fieldsOf(entry.message).summary === 'string';
    case 'approval':
      return typeof entry.toolCallId === 'string';
    case 'shown':
      return typeof entry.messageId === 'string' && (!entry.message || isMessage(fieldsOf(entry.message)));
    default:
      return false;
  }
}

/** An entry comes deeply frozen. */
export function parse(line: Buffer): Entry | NoEntry {
  let entry: Fields;
  try {
    const text = decodeText(line, { name: 'The line' });
    if (!text.trim()) return 'blank';
    entry = fieldsOf(JSON.parse(text));
  } catch {
    // A line's end is written last, so a line that has one was damaged by something other than a crash.
    return line.includes('\n') || line.includes('\r') ? 'is not valid JSON in UTF-8' : 'torn';
  }
  return isEntry(entry) ? (frozenCopy(entry) as unknown as Entry) : 'is not a transcript entry';
}
