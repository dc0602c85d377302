import type { ContentBlock } from '../../messages/messages.js';
import type { Shown } from '../shown.js';

function partOf(block: ContentBlock): object {
  if (block.type === 'text') return { type: 'text', text: block.text };
  const [, type = 'document'] = /^(image|audio|video)\//.exec(block.mimeType) ?? [];
  const source = { type: 'data', value: block.data, mimeType: block.mimeType };
  return { type, source, ...(block.type === 'file' && block.name && { metadata: { filename: block.name } }) };
}

export function agUiMessage({ content, ...message }: Shown): object {
  const [first] = content;
  return { ...message, content: content.length === 1 && first?.type === 'text' ? first.text : content.map(partOf) };
}
