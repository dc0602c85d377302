import { textOf, type AgentMessage, type ContentBlock } from '../messages/messages.js';

const PREFIX = 'shown:';

/** A message of the shown history, with nothing of its model or its cost. */
export interface Shown {
  readonly id: string;
  readonly role: 'user' | 'assistant';
  readonly content: readonly ContentBlock[];
  /** Set if the reply is not whole. */
  readonly metadata?: { readonly stopReason: 'length' | 'refusal' };
}

export function toShown(message: AgentMessage, at: number): Shown {
  const id = `${PREFIX}${at}`;
  if (message.role === 'user' && typeof message.content !== 'string')
    return { id, role: 'user', content: message.content };
  const stopReason = message.role === 'assistant' && message.stopReason;
  return {
    id,
    role: message.role === 'user' ? 'user' : 'assistant',
    content: [{ type: 'text', text: textOf(message) }],
    ...((stopReason === 'length' || stopReason === 'refusal') && { metadata: { stopReason } }),
  };
}

export const isShownId = (id = ''): boolean => id.startsWith(PREFIX);
