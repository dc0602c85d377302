// Reasoning passes no outbound guard, and a provider refuses it if it is rewritten. So it is kept from the reader, and
// put back for the provider.
import type { LanguageModelV3Message, LanguageModelV3Prompt, LanguageModelV3ReasoningPart } from '@ai-sdk/provider';
import { alike } from '../../hooks/trace.js';
import { withoutIds } from '../../sessions/conform.js';
import { OURS } from '../../models/stamp.js';
import { Recent, shared } from '../../sessions/recent.js';
import { sessionOf, type Guards } from './context.js';
import { latestUserAt } from './conversation.js';
import type { Part } from './parts.js';

type AssistantPart = Extract<LanguageModelV3Message, { role: 'assistant' }>['content'][number];
type Thought = LanguageModelV3ReasoningPart;

const thoughtsOn = shared<object, Recent<Thought>>(() => new Recent());

/** DeepSeek refuses a tool call that comes back with no reasoning at all. */
export const FORGOTTEN: Thought = { type: 'reasoning', text: '[withheld]' };

/** Takes one answer's reasoning, and gives for each block an empty one that says where it is kept. */
export function withholding({ hooks, ctx }: Guards): (part: Part<`reasoning-${string}`>) => Part[] {
  const open = new Map<string, Thought>();
  return (part) => {
    const { id } = part;
    // A block that began before there was a guard must stay whole, for its signature.
    if (part.type !== 'reasoning-start' && !open.has(id)) return [part];
    const thought = open.get(id) ?? { type: 'reasoning', text: '' };
    open.set(id, thought);
    thought.providerOptions = part.providerMetadata ?? thought.providerOptions;
    if (part.type === 'reasoning-delta') thought.text += part.delta;
    if (part.type !== 'reasoning-end') return part.type === 'reasoning-start' ? [{ type: part.type, id }] : [];
    open.delete(id);
    const withheld = crypto.randomUUID();
    thoughtsOn(hooks).set(sessionOf(ctx), withheld, thought);
    return [{ type: part.type, id, providerMetadata: { [OURS]: { withheld, plain: !thought.providerOptions } } }];
  };
}

export function unlinked<Any extends AssistantPart>(part: Any): Any {
  return { ...part, providerOptions: withoutIds({ providerMetadata: part.providerOptions }).providerMetadata };
}

const isLinked = (part: AssistantPart): boolean => !alike(unlinked(part).providerOptions, part.providerOptions);

/** OpenAI takes its ids for one answer's parts all or not at all, and a rewritten text has lost its own. */
export function linkedOrNot(parts: readonly (AssistantPart | undefined)[], changed = false): AssistantPart[] {
  const kept = parts.filter((part) => part !== undefined);
  const rewritten = changed || kept.some((part) => part.type === 'text' && !isLinked(part));
  const thoughts = kept.filter((part) => part.type === 'reasoning' && isLinked(part));
  if (kept.length === parts.length && !(rewritten && thoughts.length > 0)) return kept;
  return kept
    .filter((part) => !thoughts.includes(part))
    .map((part) =>
      part.type === 'text' || (part.type === 'tool-call' && !part.providerExecuted) ? unlinked(part) : part,
    );
}

/**
 * Puts back what was withheld. Of earlier turns, reasoning that a provider has marked stays out, and with `injects`
 * also where it was never withheld: it was signed behind context that this request does not have.
 */
export function withThoughts(
  { hooks, ctx }: Guards,
  prompt: LanguageModelV3Prompt,
  injects: boolean,
): LanguageModelV3Prompt {
  const restored = (part: Thought, earlier: boolean): Thought | undefined => {
    const { withheld, plain } = part.providerOptions?.[OURS] ?? {};
    if (typeof withheld !== 'string') return injects && earlier && part.providerOptions ? undefined : part;
    const thought = thoughtsOn(hooks).get(sessionOf(ctx), withheld);
    if (plain) return thought ?? FORGOTTEN;
    return earlier ? undefined : thought;
  };
  const latest = latestUserAt(prompt);
  return prompt.flatMap((message, at) => {
    if (message.role !== 'assistant') return message;
    const parts = message.content.map((part) => (part.type === 'reasoning' ? restored(part, at < latest) : part));
    if (parts.every((part, index) => part === message.content[index])) return message;
    const content = linkedOrNot(parts);
    return content.length > 0 ? { ...message, content } : [];
  });
}
