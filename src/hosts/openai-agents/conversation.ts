// The SDK's request as handlers read it, and with what they changed. Whatever they left alone stays the item that it was.
import type { AgentInputItem, ModelRequest as SdkRequest } from '@openai/agents-core';
import { joinText } from '../../../operators/merge.js';
import type { GuardedTurn } from '../../guard/index.js';
import { ownMessage, textOf, toolCallsOf, type ModelMessage, type Params } from '../../messages/messages.js';
import type { ModelRequest } from '../../messages/model.js';
import { fieldsOf, parsed, without, type Fields } from '../../messages/json.js';
import { conversationFrom, maskedAmong, type Conversation } from '../conversation.js';
import { withRequest, type MessageWriter } from '../request.js';
import { blocksOf, partsWith } from './tool-output.js';

type Item = AgentInputItem;
/** What a new run is given. */
export type Given = string | Item[];

/** Calls that no guarded tool runs. Handlers see one as a call with no result. */
const OTHER_CALLS = new Set(['hosted_tool_call', 'computer_call', 'shell_call', 'apply_patch_call', 'program']);

const INSTRUCTIONS = crypto.randomUUID();

const partsIn = (content: unknown): Fields[] =>
  typeof content === 'string' ? [{ type: 'input_text', text: content }] : [content].flat().map(fieldsOf);

export const saidIn = (content: unknown): string =>
  partsIn(content)
    .flatMap(({ text, refusal }) => [text, refusal].filter((one) => typeof one === 'string'))
    .join('');

const isSystem = (item: Item): item is Extract<Item, { role: 'system' }> =>
  ['system', 'developer'].includes(fieldsOf(item).role as string);

function messageOf(item: Item): ModelMessage | undefined {
  if (item.type === 'function_call_result') {
    const content = blocksOf(partsIn(item.output));
    return { role: 'toolResult', toolCallId: item.callId, toolName: item.name, content, isError: false, timestamp: 0 };
  }
  if (item.type === 'function_call') {
    const params = fieldsOf(parsed(item.arguments)) as Params;
    return ownMessage({ type: 'toolCall', id: item.callId, name: item.name, arguments: params }, 0);
  }
  if (item.type && OTHER_CALLS.has(item.type))
    return ownMessage({ type: 'toolCall', id: item.id ?? '', name: item.type, arguments: {} }, 0);
  if (!('role' in item) || isSystem(item)) return undefined;
  if (item.role === 'assistant') return ownMessage({ type: 'text', text: saidIn(item.content) }, 0);
  const content = typeof item.content === 'string' ? item.content : blocksOf(partsIn(item.content));
  return { role: 'user', content, timestamp: 0 };
}

function rewritten(item: Item, message: ModelMessage | undefined): Item {
  if (!message) return item;
  const text = textOf(message);
  const left = (own: unknown): unknown =>
    typeof message.content === 'string' || typeof own === 'string' || message.role === 'assistant'
      ? text
      : partsWith(partsIn(own), message, 'input_text');
  if (item.type === 'function_call_result')
    return { ...item, output: Array.isArray(item.output) ? left(item.output) : text } as Item;
  if (item.type === 'function_call') return withArguments(item, toolCallsOf(message)[0]?.arguments ?? {});
  if (!('role' in item)) return item;
  return { ...item, content: item.role === 'user' ? left(item.content) : [{ type: 'output_text', text }] } as Item;
}

export async function maskedItems(turn: GuardedTurn, items: readonly Item[]): Promise<Item[]> {
  const masked = await maskedAmong(turn, items, messageOf);
  return items.map((item) => rewritten(item, masked.get(item)));
}

export async function maskedInput(turn: GuardedTurn, input: Given): Promise<Given> {
  if (typeof input !== 'string') return maskedItems(turn, input);
  const [masked] = await maskedItems(turn, [user(input)]);
  return fieldsOf(masked).content as string;
}

/** Chat Completions keeps a second copy of the arguments in `providerData`. */
export const withArguments = <Call extends Extract<Item, { type: 'function_call' }>>(
  call: Call,
  params: Params,
): Call => ({
  ...call,
  arguments: JSON.stringify(params),
  providerData: call.providerData && without(call.providerData, 'function'),
});

const isWritten = (item: Item | undefined): boolean =>
  item?.type === 'function_call' || fieldsOf(item).role === 'assistant';

/** By an item's id, OpenAI reads its own copy and not the rewrite. It takes reasoning only with the ids that follow it. */
export const unlinked = <One extends Item>(items: readonly One[]): One[] =>
  items.flatMap((item, at) => {
    if (item.type !== 'reasoning') return isWritten(item) ? { ...item, id: undefined } : item;
    let next = at;
    while (items[next]?.type === 'reasoning') next++;
    return item.id && isWritten(items[next]) ? [] : item;
  });

function handoffsIn(items: readonly Item[], transfers: ReadonlySet<string>): Set<Item> {
  const calls = new Map<string, Extract<Item, { type: 'function_call' }>>();
  const found = new Set<Item>();
  for (const item of items) {
    if (item.type === 'function_call') calls.set(item.callId, item);
    if (item.type !== 'function_call_result' || Array.isArray(item.output)) continue;
    const call = calls.get(item.callId);
    if (call?.arguments === '{}' && transfers.has(saidIn(item.output))) found.add(call).add(item);
  }
  return found;
}

/** A request's instructions go with its items, as the first. */
const instructions = (content = ''): Item => ({ role: 'system', content, id: INSTRUCTIONS });

const user = (content: string): Item => ({ role: 'user', content });

export class Input {
  readonly conversation: Conversation;
  private readonly items: readonly Item[];
  /** The items that handlers are shown as messages. */
  private readonly shown: ReadonlySet<Item>;

  /** A handoff with no arguments holds only one of `transfers`, the SDK's own words, so it is left out. */
  constructor(
    private readonly request: SdkRequest,
    transfers: ReadonlySet<string>,
  ) {
    const { input, systemInstructions } = request;
    this.items = [instructions(systemInstructions), ...(typeof input === 'string' ? [user(input)] : input)];
    const handoffs = handoffsIn(this.items, transfers);
    const read = this.items.map((item) => (handoffs.has(item) ? undefined : messageOf(item)));
    this.shown = new Set(this.items.filter((_, at) => read[at]));
    const systemPrompt = joinText(...this.items.filter(isSystem).map(({ content }) => saidIn(content)));
    this.conversation = conversationFrom(
      systemPrompt,
      read.filter((message) => message !== undefined),
    );
  }

  requestWith(next: ModelRequest): SdkRequest & { input: Item[] } {
    const { request, items, shown, conversation } = this;
    const writer: MessageWriter<Item> = {
      systemTexts: (item) => (isSystem(item) ? [saidIn(item.content)] : undefined),
      withSystemTexts: (item, [content]) => (content ? ({ ...item, content } as Item) : []),
      system: (content) => instructions(content),
      user,
      rewritten: (item, change) => (shown.has(item) ? rewritten(item, change()) : item),
    };
    const all = withRequest(writer, items, conversation, next);
    const system = all[0]?.id === INSTRUCTIONS ? fieldsOf(all.shift()).content : '';
    const own = new Set(items);
    const offered = request.tools.filter((tool) => next.tools.some(({ name }) => name === tool.name));
    const { toolChoice } = request.modelSettings;
    const gone =
      offered.length + request.handoffs.length === 0 ||
      request.tools.some((tool) => tool.name === toolChoice && !offered.includes(tool));
    return {
      ...request,
      input: all.some((item) => isWritten(item) && !own.has(item)) ? unlinked(all) : all,
      systemInstructions: (system as string) || undefined,
      tools: offered,
      modelSettings: gone ? { ...request.modelSettings, toolChoice: undefined } : request.modelSettings,
    };
  }
}
