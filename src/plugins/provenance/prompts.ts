// What the model is told besides the results of its calls.
import type { AgentRunEvent, ModelRequestEvent } from '../../hooks/events.js';
import { SIDE_CALL, type HookContext } from '../../messages/context.js';
import { GO_ON, textOf, type AgentMessage } from '../../messages/messages.js';
import type { Memory } from './memory.js';
import { resultOf } from './results.js';
import { wordsOf } from './words.js';

/** What is left of a text without these parts. */
const without = (text: string, parts: readonly string[]): string =>
  parts.reduce((rest, part) => rest.replace(part, '\n'), text).trim();

function readSystemPrompt(memory: Memory, systemPrompt = ''): void {
  const rest = without(systemPrompt, memory.systemParts);
  if (rest) memory.distrust('text that was added to the system prompt', rest);
}

/** Under `timezone`, our agent puts this before each message of a request. It has room for no instruction. */
const DATE_LINE = /^\[\w{6,9} [\d-]{10} [\d:]{5} [\w/+-]{1,32}, GMT[\d:+-]{0,9}\]\n+/;

/** The most messages of an unknown history that are noted as sources. */
const MOST_NOTED = 20;

function nameOf(message: AgentMessage): string {
  if (message.role === 'toolResult') return resultOf(message);
  return message.role === 'user' ? 'a message that no trusted source wrote' : 'a summary';
}

/**
 * A session stays clean only while all that the model reads is accounted for. So a summary taints it, and so do a
 * history from elsewhere, the result of a tool that the client ran, and whatever a plugin or an operator slips in.
 */
function readMessages(memory: Memory, messages: readonly AgentMessage[]): void {
  if (!memory.isClean) return;
  const unknown = messages.filter((message) => {
    if (message.role === 'assistant') return false;
    if (message.role !== 'user') return !memory.isAccountedFor(textOf(message));
    const attaches = typeof message.content !== 'string' && message.content.some(({ type }) => type !== 'text');
    if (attaches) memory.distrust('an attachment');
    const text = textOf(message).replace(DATE_LINE, '');
    return text !== '' && text !== GO_ON && !memory.isAccountedFor(text);
  });
  for (const message of unknown.slice(-MOST_NOTED)) memory.distrust(nameOf(message), textOf(message));
}

/** A call with no result after it was run by the provider, whose result no guard is shown. */
function hasUnseenCall(messages: readonly AgentMessage[]): boolean {
  let open = 0;
  for (const { role, content } of messages.filter((message) => message.role !== 'compactionSummary')) {
    if (role === 'toolResult') open--;
    else if (role === 'assistant') open += content.filter(({ type }) => type === 'toolCall').length;
  }
  return open > 0;
}

export function readPrompt(memory: Memory, event: AgentRunEvent, ctx: HookContext): void {
  // It can do nothing, and its answer is met if a later request has it.
  if (ctx.trigger === SIDE_CALL) return;
  const { prompt, content = '', trustedParts = [], trustedSystemParts = [], systemPrompt, messages } = event;
  // A subagent's task and the note of an approval are the session's own words. They are worth what it is worth.
  const isOwn = ctx.approval !== undefined || (ctx.trigger === 'subagent' && Boolean(ctx.lineage?.length));
  const said = isOwn ? [] : ctx.trusted ? [content] : trustedParts;
  if (!isOwn) memory.begin();
  readMessages(memory, messages);
  memory.trust(
    'said',
    said.flatMap((text) => [...wordsOf(memory.storable(text)), '']),
  );
  memory.trustSystem(trustedSystemParts);
  readSystemPrompt(memory, systemPrompt);

  const rest = without(prompt, isOwn ? [content] : said);
  if (!rest) memory.accountFor(content);
  else if (!memory.isAccountedFor(prompt))
    memory.distrust(ctx.trusted ? 'text that was quoted or added to a message' : 'an untrusted message', rest);
}

export function readRequest(memory: Memory, request: ModelRequestEvent, { trigger }: HookContext): void {
  const { messages, systemPrompt, purpose } = request;
  // The summary is met in the next request.
  if (purpose === 'compaction' || trigger === SIDE_CALL || !memory.isClean) return;
  readSystemPrompt(memory, systemPrompt);
  readMessages(memory, messages);
  if (hasUnseenCall(messages)) memory.distrust('a tool that the provider ran');
}
