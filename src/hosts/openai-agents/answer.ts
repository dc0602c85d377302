import type { AgentInputItem, protocol, StreamEvent } from '@openai/agents-core';
import { OUTBOUND_POINTS, type GuardedTurn } from '../../guard/index.js';
import { GrowingText } from '../../messages/growing-text.js';
import type { Chunk } from '../../messages/model.js';
import { fieldsOf, isFields, listOf, parsed, type Fields } from '../../messages/json.js';
import { argumentsAsSent } from '../../models/answer/arguments.js';
import type { Sale } from '../../models/prices.js';
import { withholds } from '../context.js';
import { usageFrom } from '../usage.js';
import { saidIn, unlinked, withArguments } from './conversation.js';

export type Response = Extract<StreamEvent, { type: 'response_done' }>['response'];
type Item = protocol.OutputModelItem;
type Message = protocol.AssistantMessageItem;

/** By the id of an answer's first call: its reasoning, where the provider has no copy to look up. */
const THOUGHTS = 'thoughts';

const isMessage = (item: Item): item is Message => 'role' in item;
const callsIn = (items: readonly AgentInputItem[]): protocol.FunctionCallItem[] =>
  items.filter((item) => item.type === 'function_call');

/** The SDK takes a message with no text for a final output, unless that is typed. Then it takes a refusal for an error. */
export const messageWith = (text: string, refusal: boolean): Message => ({
  type: 'message',
  role: 'assistant',
  status: 'completed',
  content: [refusal ? { type: 'refusal', refusal: text || 'The reply was withheld.' } : { type: 'output_text', text }],
});

/** Puts back the reasoning that an answer of this turn had withheld. */
export const withThoughts = (turn: GuardedTurn, items: readonly AgentInputItem[]): AgentInputItem[] => {
  const all = [...items];
  for (const call of callsIn(items)) {
    const thoughts = turn.memo<Item[]>(THOUGHTS).get(call.callId);
    if (!thoughts) continue;
    const at = all.indexOf(call);
    all.splice(fieldsOf(all[at - 1]).role === 'assistant' ? at - 1 : at, 0, ...thoughts);
  }
  return all;
};

export function forgetThoughts(turn: GuardedTurn, items: readonly AgentInputItem[]): void {
  const memo = turn.memo(THOUGHTS);
  for (const { callId } of callsIn(items)) if (memo.get(callId)) memo.set(callId, undefined);
}

/** One answer on its way from the provider to the SDK. The guards are given its chunks, and the SDK what they leave. */
export class Answer {
  readonly shown = new GrowingText();
  itemId?: string;
  response?: Response;
  private readonly streamed = new GrowingText();
  private cut = false;

  constructor(
    private readonly turn: GuardedTurn,
    private sale: Sale,
    private readonly streams: boolean,
  ) {}

  read(event: StreamEvent): Chunk[] {
    if (event.type === 'output_text_delta') {
      this.itemId = event.itemId;
      this.streamed.add(event.delta);
      return [{ type: 'text', text: event.delta }];
    }
    if (event.type === 'model') this.note(fieldsOf(event.event));
    if (event.type !== 'response_done') return [];
    const { output, providerData = {} } = (this.response = event.response);
    this.note(providerData);
    for (const { type } of this.parts)
      if (type === 'audio' || type === 'image')
        this.turn.reportGap(`A model's ${type} is not text`, { points: OUTBOUND_POINTS });
    const [said, streamed] = [this.said, this.streamed.toString()];
    const calls = callsIn(output).map(({ callId: id, name, arguments: input }): Chunk => {
      return { type: 'toolCall', id, name, arguments: argumentsAsSent(input, this.sale, this.streams) };
    });
    const stopReason = this.cut ? 'length' : this.refused ? 'refusal' : calls.length > 0 ? 'toolUse' : 'stop';
    return [
      ...(said !== streamed && said.startsWith(streamed)
        ? [{ type: 'text', text: said.slice(streamed.length) } as const]
        : []),
      ...calls,
      { type: 'finish', stopReason, usage: this.usage(event.response) },
    ];
  }

  /** They point into the text, so one that a guard has changed has none. */
  get citations(): Fields[] {
    return this.shown.toString() === this.said ? this.parts.flatMap(citationsOf) : [];
  }

  /** The answer as the SDK may have it. `typed` says that its text is JSON for an `outputType`. */
  guarded(typed: boolean, [...citations]: readonly Fields[]): Response {
    const { turn } = this;
    const { output, providerData, ...response } = this.response as Response;
    const shown = this.shown.toString();
    const hides = withholds(turn);
    let items = output.map((item) => (item.type === 'function_call' ? this.masked(item) : item));
    if (hides) items = this.withoutThoughts(items);
    if (shown === this.said) {
      if (!hides) return { ...response, output: items, providerData };
      return { ...response, output: items.map((item) => (isMessage(item) ? bare(item, citations) : item)) };
    }
    items = unlinked(items);
    const last = items.findLast(isMessage);
    const refusal = this.refused || (typed && turn.outcome.status === 'cancelled');
    const text = shown || callsIn(items).length === 0 ? [{ ...messageWith(shown, refusal), phase: last?.phase }] : [];
    return {
      ...response,
      output: items.flatMap((item): Item | Item[] => (item === last ? text : isMessage(item) ? [] : item)),
    };
  }

  private get parts(): Message['content'] {
    return this.response?.output.filter(isMessage).flatMap(({ content }) => content) ?? [];
  }

  private get said(): string {
    return saidIn(this.parts);
  }

  private get refused(): boolean {
    return this.response?.output.findLast(isMessage)?.content.every(({ type }) => type === 'refusal') ?? false;
  }

  /** Only the provider's own events name the model, its tier, and why it stopped. */
  private note(raw: Fields): void {
    const { model, service_tier: tier, choices } = raw;
    if (typeof model === 'string' && model !== this.sale.model) this.sale = { ...this.sale, model };
    if (typeof tier === 'string' && tier !== this.sale.tier) this.sale = { ...this.sale, tier };
    this.cut ||= fieldsOf(listOf(choices)[0]).finish_reason === 'length';
  }

  private usage({ usage }: Response): ReturnType<typeof usageFrom> {
    const { inputTokens: input, outputTokens: output, totalTokens: total, inputTokensDetails = [] } = usage;
    const { cached_tokens: cacheRead, cache_write_tokens: cacheWrite } = [inputTokensDetails].flat()[0] ?? {};
    // The SDK puts zeros in place of counts that the server left out.
    return input + output > 0 ? usageFrom({ input, output, total, cacheRead, cacheWrite }, this.sale) : undefined;
  }

  /** The SDK would put arguments that are no object to a person. As none, they reach the guards, who know why. */
  private masked(call: protocol.FunctionCallItem): Item {
    const params = parsed(call.arguments);
    if (!isFields(params)) return withArguments(call, {});
    const masked = this.turn.mask({ toolName: call.name, toolCallId: call.callId, params });
    return masked === params ? call : withArguments(call, masked);
  }

  /** Reasoning passes no guard. The provider needs only its id back, or else all of it until the turn's last answer. */
  private withoutThoughts(items: Item[]): Item[] {
    const plain = items.filter((item) => item.type === 'reasoning' && !item.id);
    const [first] = callsIn(items);
    if (first && plain.length > 0) this.turn.memo<Item[]>(THOUGHTS).set(first.callId, plain);
    return items.flatMap((item): Item | [] => {
      if (item.type !== 'reasoning') return item;
      const { encrypted_content: sealed, encryptedContent = sealed } = fieldsOf(item.providerData);
      return item.id ? { type: 'reasoning', id: item.id, content: [], providerData: { encryptedContent } } : [];
    });
  }
}

const citationsOf = ({ providerData }: Message['content'][number]): Fields[] =>
  listOf(providerData?.annotations).map(fieldsOf);

/** Beside its text, a message may hold reasoning, log probabilities and the calls' arguments. It takes its own of the guarded `citations`. */
const bare = (message: Message, citations: Fields[]): Message => ({
  ...message,
  providerData: undefined,
  content: message.content.map((part) => {
    const annotations = citations.splice(0, citationsOf(part).length);
    return part.type === 'audio'
      ? part
      : { ...part, providerData: part.providerData?.annotations ? { annotations } : undefined };
  }),
});
