import * as z from 'zod';
import { alike } from '../hooks/trace.js';
import {
  assistantBlock,
  contentBlock,
  toolCallsOf,
  type AgentMessage,
  type AssistantBlock,
  type AssistantMessage,
  type ProviderMetadata,
  type TextBlock,
  type ToolCallBlock,
} from '../messages/messages.js';
import { describeIssues } from '../messages/schema.js';

const WITHHELD = '[Withheld by a plugin.]';

const asBlocks = z.string().transform((text): TextBlock[] => [{ type: 'text', text }]);
const user = z.object({ content: z.union([z.string(), z.array(contentBlock)]) });
const assistant = z.object({ content: z.union([asBlocks, z.array(assistantBlock)]) });
const summary = z.object({ summary: z.string() });
const toolResult = z.object({
  content: z.union([asBlocks, z.array(contentBlock)]),
  isError: z.boolean().optional(),
  details: z.unknown().optional(),
});

/** As it would read back from a file. Throws on what has no JSON form. */
export const asStored = <Value>(value: Value): Value =>
  value === undefined ? value : (JSON.parse(JSON.stringify(value)) as Value);

function parse<Shape>(schema: z.ZodType<Shape>, value: unknown): Shape {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new TypeError(`its message is wrong: ${describeIssues(parsed.error)}`);
  return parsed.data;
}

/**
 * What a handler's rewrite of `original` may be stored as: it says what the rewrite says, and keeps the role, the
 * call ids and the bookkeeping. A string stands for the text. Throws on anything else that is not a message.
 */
export function conform<Message extends AgentMessage>(original: Message, rewrite: unknown): Message {
  if (rewrite === original) return original;
  const given = typeof rewrite === 'string' ? { content: rewrite, summary: rewrite } : rewrite;
  switch (original.role) {
    case 'user': {
      const { content } = parse(user, given);
      // Providers refuse an empty message.
      return { ...original, content: content.length > 0 || original.content === '' ? content : WITHHELD };
    }
    case 'compactionSummary':
      return { ...original, ...parse(summary, given) };
    case 'assistant':
      return { ...original, content: withCallsOf(original, asStored(parse(assistant, given).content)) };
    case 'toolResult': {
      const { content, isError = original.isError, details } = parse(toolResult, given);
      const { role, toolCallId, toolName, timestamp } = original;
      const kept = details === undefined ? {} : { details: asStored(details) };
      return { role, toolCallId, toolName, content, isError, ...kept, timestamp } as AgentMessage as Message;
    }
  }
}

/** A provider that is sent its own id for a block reads its own copy of it, and not the rewrite. */
export function withoutIds<Block extends Pick<AssistantBlock, 'providerMetadata'>>(block: Block): Block {
  if (!block.providerMetadata) return block;
  const others = (fields: object): object =>
    Object.fromEntries(Object.entries(fields).filter(([name]) => !/(^i|I)d$/.test(name)));
  const entries = Object.entries(block.providerMetadata).map(([provider, fields]) => [provider, others(fields)]);
  return { ...block, providerMetadata: Object.fromEntries(entries) as ProviderMetadata };
}

/** The blocks of a rewritten answer, without what would tie them to the original, or make a provider refuse them. */
export function rewrittenBlocks(
  original: readonly AssistantBlock[],
  blocks: readonly AssistantBlock[],
): AssistantBlock[] {
  const thoughts = original.filter((block) => block.type === 'thinking');
  const signed = thoughts.some(({ providerMetadata }) => providerMetadata);
  return blocks.flatMap((block): AssistantBlock | AssistantBlock[] => {
    if (block.type === 'thinking') {
      if (!signed) return block.providerMetadata ? [] : block;
      // A provider refuses signed thinking that has changed by a letter.
      const untouched = thoughts.findIndex(({ thinking }) => thinking === block.thinking);
      return untouched < 0 ? [] : thoughts.splice(untouched, 1);
    }
    if (block.type === 'text' && block.text === '') return [];
    const same = (other: AssistantBlock): boolean =>
      block.type === 'text'
        ? other.type === 'text' && other.text === block.text
        : other.type === 'toolCall' &&
          other.id === block.id &&
          other.name === block.name &&
          alike(other.arguments, block.arguments);
    return original.some(same) ? block : withoutIds(block);
  });
}

/** A handler may change a call's arguments, and nothing else about the calls. */
function withCallsOf(original: AssistantMessage, blocks: readonly AssistantBlock[]): AssistantBlock[] {
  const calls = toolCallsOf(original);
  const kept = blocks.flatMap((block) => {
    if (block.type !== 'toolCall') return block;
    const call = calls.shift();
    const rewritten = blocks.find((other) => other.type === 'toolCall' && other.id === call?.id) ?? block;
    return call ? { ...call, arguments: (rewritten as typeof block).arguments } : [];
  });
  return rewrittenBlocks(original.content, [...kept, ...calls.map((call) => ({ ...call, arguments: {} }))]);
}

/** A provider's notes may repeat what was said, so a placeholder has only those that a later request needs. */
function withNotes<Noted extends Pick<AssistantMessage, 'providerMetadata'>>(
  { providerMetadata = {}, ...rest }: Noted,
  isNeeded: (provider: string, field: string) => boolean,
): Noted {
  const kept = Object.entries(providerMetadata).flatMap(([provider, fields]) => {
    const needed = Object.entries(fields).filter(([field]) => isNeeded(provider, field));
    return needed.length > 0 ? [[provider, Object.fromEntries(needed)] as const] : [];
  });
  return { ...rest, ...(kept.length > 0 && { providerMetadata: Object.fromEntries(kept) }) } as Noted;
}

/** What stands in for a vetoed message that is half of a call and its result. Any other leaves nothing. */
export function placeholderFor(message: AgentMessage): AgentMessage | undefined {
  if (message.role === 'toolResult') return conform(message, WITHHELD);
  if (message.role !== 'assistant' || toolCallsOf(message).length === 0) return undefined;
  const calls = toolCallsOf(message).map((call) =>
    // Gemini refuses a call without its signature.
    withNotes<ToolCallBlock>({ ...call, arguments: {} }, (_provider, field) => field === 'thoughtSignature'),
  );
  const content = [{ type: 'text', text: WITHHELD } as const, ...calls];
  return withNotes({ ...message, content }, (provider) => provider === 'turnstream');
}
