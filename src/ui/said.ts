import { HttpError } from '../http/body.js';
import type { ContentBlock, FileBlock } from '../messages/messages.js';
import type { InboundMessage } from '../messages/inbound.js';

/** All of a message that a client chooses. */
export interface Said extends Pick<InboundMessage, 'content' | 'images' | 'files'> {
  readonly id?: string;
}

export const notInline = (): HttpError =>
  new HttpError(400, 'An attachment must be in the request, as base64. No link is fetched.');

export function attachment({ data, mimeType, name }: Omit<FileBlock, 'type'>): ContentBlock {
  if (/[^A-Za-z0-9+/=]/.test(data)) throw notInline();
  // It goes into a data URL when the history is loaded.
  const [, type] = /^([\w.+-]{1,127}\/[\w.+-]{1,127})\s*(?:;|$)/.exec(mimeType.toLowerCase()) ?? [];
  if (!type) throw new HttpError(400, 'An attachment needs a media type, such as image/png.');
  return type.startsWith('image/')
    ? { type: 'image', data, mimeType: type }
    : { type: 'file', data, mimeType: type, name };
}

export function saidIn(id: string | undefined, blocks: readonly ContentBlock[]): Said {
  const content = blocks.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
  const images = blocks.filter((block) => block.type === 'image');
  const files = blocks.filter((block) => block.type === 'file');
  if (content.trim() === '' && images.length + files.length === 0) throw new HttpError(400, 'The message is empty.');
  return { id, content, ...(images.length > 0 && { images }), ...(files.length > 0 && { files }) };
}
