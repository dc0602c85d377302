// Mastra also calls a model for itself, as for a thread's title, with the conversation pasted into a user's message.
// Only the requests of the agent's own run pass `guardProcessor`, which tells the two apart.
import type { LanguageModelV3CallOptions, LanguageModelV3Prompt } from '@ai-sdk/provider';
import type { TurnOptions } from '../../guard/index.js';
import { SIDE_CALL } from '../../messages/context.js';
import { shared } from '../../async/shared.js';
import { SUBAGENT, type Guards } from '../context.js';

/** By the hooks: each `ctx` whose processor has been in a run. */
const processedOn = shared<object, WeakSet<object>>(() => new WeakSet());
/** The messages that a processor has seen, and their parts, since a message may be copied on its way to the model. */
const seen = new WeakSet<object>();

const objectsIn = (prompt: LanguageModelV3Prompt): object[] =>
  prompt.flatMap((message) => (typeof message.content === 'string' ? message : [message, ...message.content]));

export function noteProcessed({ hooks, ctx }: Guards, prompt: LanguageModelV3Prompt = []): void {
  processedOn(hooks).add(ctx);
  for (const one of objectsIn(prompt)) seen.add(one);
}

export const passedProcessor = (prompt: LanguageModelV3Prompt): boolean =>
  objectsIn(prompt).some((one) => seen.has(one));

/** The options of a request's turn, if the user did not write its prompt. */
export function ifSideCall(
  { hooks, ctx }: Guards,
  { prompt, tools = [] }: LanguageModelV3CallOptions,
): Partial<TurnOptions> {
  if (!processedOn(hooks).has(ctx) || passedProcessor(prompt)) return {};
  return tools.length > 0 ? SUBAGENT : { trigger: SIDE_CALL, trusted: false };
}
