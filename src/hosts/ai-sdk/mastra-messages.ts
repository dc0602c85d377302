// A user's message as Mastra stores it, which has its text and its files twice.
import type { GuardedTurn } from '../../guard/index.js';
import type { Fields } from '../../messages/json.js';
import { textOf, type UserMessage } from '../../messages/messages.js';
import { maskedAmong } from '../conversation.js';
import { blocksIn, partsLeft, type PartWriter, type Place } from '../parts.js';

export interface StoredMessage {
  readonly role: string;
  readonly content: {
    readonly parts: readonly Fields[];
    readonly content?: string;
    readonly metadata?: Fields;
    readonly experimental_attachments?: readonly Fields[];
  };
}

/** An attachment has no `type`, and other names for the fields of a file. */
function placeOf(part: Fields): Place<Fields> {
  const { type = 'file', text, name, filename = name, contentType = '*/*', mimeType = contentType } = part;
  if (type !== 'file') return (type === 'text' ? { type, text, part } : { type: 'other', part }) as Place<Fields>;
  const data = String(part.data ?? part.url);
  return {
    type,
    filename,
    mediaType: mimeType,
    data: URL.canParse(data) && !data.startsWith('data:') ? '' : data,
    part,
  } as Place<Fields>;
}

const partWriter: PartWriter<Fields> = {
  text: (text, part) => ({ type: 'text', ...part, text }),
  file({ name, mimeType, data }, part) {
    const url = `data:${mimeType};base64,${data}`;
    return part.type
      ? { ...part, filename: name, ...(data && { data: url }) }
      : { ...part, name, ...(data && { url }) };
  },
};

const ours = (parts: readonly Fields[]): UserMessage => ({
  role: 'user',
  content: blocksIn(parts.map(placeOf)),
  timestamp: 0,
});

export async function maskedMessages(guard: GuardedTurn, messages: readonly StoredMessage[]): Promise<StoredMessage[]> {
  const lists = messages.flatMap(({ role, content }) =>
    role === 'user' || role === 'signal' ? [content.parts, content.experimental_attachments ?? []] : [],
  );
  const masked = await maskedAmong(guard, lists, ours);
  const left = (list: readonly Fields[]): readonly Fields[] => {
    const next = masked.get(list);
    return next ? partsLeft(list.map(placeOf), next, partWriter) : list;
  };
  return messages.map((message) => {
    const { parts, content: text, experimental_attachments: attached } = message.content;
    const next = masked.get(parts);
    const content = {
      ...message.content,
      parts: left(parts),
      ...(text && next && { content: textOf(next) }),
      ...(attached && { experimental_attachments: left(attached) }),
    };
    return { ...message, content };
  });
}
