import { textOf, type ModelMessage } from '../messages/messages.js';
import type { Chunk, Model, ModelRequest } from '../messages/model.js';
import { tokensIn, tokensInText } from '../sessions/tokens.js';

/** A line such as `call weather {"city":"Oslo"}`. It may follow context that a plugin put before it. */
const CALL = /^[ \t]*call[ \t]+([\w.-]+)[ \t]*(\{.*)?$/gim;
const QUOTED_CHARS = 400;

function quote(text: string): string {
  const line = text.trim().replace(/\s+/g, ' ');
  // By code points, so that the cut never halves a surrogate pair.
  const [start = ''] = new RegExp(`^.{0,${QUOTED_CHARS}}`, 'u').exec(line) ?? [];
  return start.length < line.length ? `${start}…` : line;
}

/** Word by word, so that whatever listens sees a stream. */
const say = (text: string): Chunk[] => text.split(/(?<=\s)(?=\S)/).map((word) => ({ type: 'text', text: word }));

function report(messages: readonly ModelMessage[]): Chunk[] {
  const results = messages.slice(messages.map(({ role }) => role).lastIndexOf('assistant') + 1);
  const lines = results.flatMap((result) =>
    result.role === 'toolResult'
      ? `The tool ${result.toolName} ${result.isError ? 'failed' : 'said'}: ${quote(textOf(result))}`
      : [],
  );
  return say(lines.join('\n'));
}

function summarise(conversation: string): Chunk[] {
  const said = [...conversation.matchAll(/^(?:\[user\]|(?:\[compactionSummary\] )?Earlier, the user said:) (.*)$/gm)];
  return say(`Earlier, the user said: ${quote(said.map(([, text]) => text).join(' | '))}`);
}

function answer({ systemPrompt, messages, tools }: ModelRequest): Chunk[] {
  const last = messages.at(-1);
  if (last?.role === 'toolResult') return report(messages);
  const text = last ? textOf(last) : '';
  if (systemPrompt.startsWith('You write the summary')) return summarise(text);

  const calls = [...text.matchAll(CALL)].map(([, name = '', json = ''], at) => {
    return { type: 'toolCall', id: `demo_${messages.length}_${at}`, name, arguments: json } as const;
  });
  const offered = tools.map(({ name }) => name);
  const missing = calls.find(({ name }) => !offered.includes(name));
  if (missing) return say(`I have no tool called ${missing.name}. I was offered: ${offered.join(', ') || 'none'}.`);
  return calls.length > 0
    ? calls
    : say(`I am demo, an offline model that follows a few rules. You said: ${quote(text)}`);
}

/**
 * An offline, rule-based model for trying things out. It repeats the first 400 characters that it was sent, injected
 * context too. For each line such as `call weather {"city":"Oslo"}` it calls that tool and reports the result, or names
 * the tools that it has. Its summary lists what the user said. It never answers in JSON, and its token counts are estimates.
 */
export const demoModel: Model = (request) => {
  const chunks = answer(request);
  const input = request.messages.reduce((sum, message) => sum + tokensIn(message), tokensInText(request.systemPrompt));
  const stopReason = chunks[0]?.type === 'toolCall' ? 'toolUse' : 'stop';
  return [...chunks, { type: 'finish', stopReason, usage: { input: Math.ceil(input), output: chunks.length } }];
};
