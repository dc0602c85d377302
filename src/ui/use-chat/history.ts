import type { ContentBlock } from '../../messages/messages.js';
import type { Loaded } from '../chat.js';
import type { Ask } from '../updates.js';

function partOf(block: ContentBlock): object {
  if (block.type === 'text') return { type: 'text', text: block.text };
  const { mimeType: mediaType, data } = block;
  const filename = block.type === 'file' ? block.name : undefined;
  return { type: 'file', mediaType, filename, url: `data:${mediaType};base64,${data}` };
}

const askPart = ({ id, call }: Ask): object => ({
  type: 'dynamic-tool',
  toolCallId: call.id,
  toolName: call.name,
  input: call.params,
  state: 'approval-requested',
  approval: { id },
});

/** The `messages` that `useChat` starts with. Pending approvals come last, where the client sends answers by itself. */
export function uiMessages({ messages, asks }: Loaded): object[] {
  const shown = messages.map(({ content, ...message }) => ({ ...message, parts: content.map(partOf) }));
  return asks.length > 0 ? [...shown, { id: 'pending', role: 'assistant', parts: asks.map(askPart) }] : shown;
}
