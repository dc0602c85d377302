// The user's messages with their placeholders, in each of the forms that a graph takes them in.
import type { BaseMessage } from '@langchain/core/messages';
import { Command, isCommand, Send } from '@langchain/langgraph';
import type { GuardedTurn } from '../../guard/index.js';
import { maskedAmong } from '../conversation.js';
import { ours, userMessageWith } from './messages.js';
import { messagesIn, withMessages } from './update.js';

/** Gives the very update if it has nothing to mask. */
export type Mask = (update: unknown) => Promise<unknown>;

/** What `updateState` is given. */
export interface Step {
  readonly updates: readonly { readonly values?: unknown; readonly asNode?: string }[];
}

export const hasUserMessage = (update: unknown): boolean =>
  messagesIn(update).some((one) => ours(one)?.role === 'user');

export async function maskedUpdate(guard: GuardedTurn, update: unknown): Promise<unknown> {
  const messages = messagesIn(update);
  const masked = await maskedAmong(guard, messages, ours);
  const left = (message: BaseMessage): BaseMessage => {
    const next = masked.get(message);
    return next ? userMessageWith(message, next) : message;
  };
  return masked.size > 0 ? withMessages(update, messages.map(left)) : update;
}

/** A command may also send a node a state of its own. */
export async function maskedInput(mask: Mask, given: unknown): Promise<unknown> {
  const input = await mask(given);
  if (!isCommand(input)) return input;
  const goto = [input.goto ?? []]
    .flat()
    .map(async (to) => (typeof to === 'string' ? to : new Send(to.node, await mask(to.args), to)));
  return new Command({ graph: input.graph, resume: input.resume, update: input.update, goto: await Promise.all(goto) });
}

export async function maskedStep(mask: Mask, step: Step): Promise<Step> {
  const updates = step.updates.map(async ({ values, ...rest }) => {
    if (rest.asNode !== '__copy__' || !Array.isArray(values)) return { ...rest, values: await mask(values) };
    // A fork has pairs of an update and its node.
    const forked = (values as [unknown, string][]).map(async ([update, node]) => [await mask(update), node]);
    return { ...rest, values: await Promise.all(forked) };
  });
  return { ...step, updates: await Promise.all(updates) };
}
