// One answer on its way from the provider to LangChain. The guards are given its chunks, and LangChain what they leave.
import { AIMessage, AIMessageChunk, type BaseMessage } from '@langchain/core/messages';
import { concat, defer, EMPTY, map, reduce, tap, type Observable } from 'rxjs';
import type { GuardedTurn, StartedCall } from '../../guard/index.js';
import { alike } from '../../hooks/trace.js';
import { jsonOf } from '../../messages/json-text.js';
import { toolCallsOf, type Params } from '../../messages/messages.js';
import { fieldsOf, isFields, parsed } from '../../messages/json.js';
import { argumentsAsSent } from '../../models/answer/arguments.js';
import type { Sale } from '../../models/prices.js';
import { flatEach } from '../streams.js';
import { usageFrom } from '../usage.js';
import { guardedWhole, textOfValue } from '../values.js';
import { answerWith, stopReasonOf } from './messages.js';

/** A whole answer, or a chunk of one. */
type Piece = AIMessage | AIMessageChunk;
type Fields = Pick<AIMessage, 'id' | 'content' | 'tool_calls' | 'additional_kwargs' | 'response_metadata'>;

interface Call {
  readonly id: string;
  readonly name: string;
  readonly args: Params;
}

export interface AnswerTerms {
  readonly sale: Sale;
  readonly whole: boolean;
  /** Its text is typed output. */
  readonly json: boolean;
  /** Whether a call to this tool is typed output, which LangChain gives to the app as it is. */
  readonly isOutput: (toolName: string) => boolean;
}

const ORIGINALS = 'answers';
/** The rest may hold the text, as log probabilities do. */
const TOLD = ['model_provider', 'model_name', 'model', 'finish_reason', 'normalized_finish_reason', 'stop_reason'];
const MEDIA = /^(image|audio|video|file)/;

export const FILTERED = { finish_reason: 'content_filter', normalized_finish_reason: 'content_filter' } as const;

function usageOf({ usage_metadata: counted }: Piece, sale: Sale): ReturnType<typeof usageFrom> {
  const {
    input_tokens: input,
    output_tokens: output,
    total_tokens: total,
    input_token_details: cached,
  } = counted ?? {};
  return usageFrom({ input, output, total, cacheRead: cached?.cache_read, cacheWrite: cached?.cache_creation }, sale);
}

/** As the model wrote them. LangChain would complete half of some JSON. */
function callsIn(message: Piece): { id?: string; name?: string; args?: Params | string }[] {
  const { tool_call_chunks: pieces = [] } = message as Partial<AIMessageChunk>;
  return pieces.length > 0 ? pieces : [...(message.tool_calls ?? []), ...(message.invalid_tool_calls ?? [])];
}

/** `text` translates all of a message's content each time, which is much for every token. */
export const textIn = (piece: Piece): string => (typeof piece.content === 'string' ? piece.content : piece.text);

const joined = (pieces: readonly Piece[]): Piece =>
  (pieces as AIMessageChunk[]).reduce((whole, piece) => whole.concat(piece));

const bare = ({ tool_calls = [] }: Piece): unknown => tool_calls.map(({ id, name, args }) => [id, name, args]);
export const haveSameCalls = (one: Piece, other: Piece): boolean => alike(bare(one), bare(other));

export class Answer {
  /** The calls that LangChain is to run, masked. */
  private calls: Call[] = [];
  private outputs: ReturnType<typeof callsIn> = [];
  private readonly pieces: Piece[] = [];
  private message?: Piece;

  constructor(
    private readonly guard: GuardedTurn,
    private readonly call: StartedCall,
    private readonly terms: AnswerTerms,
    /** Not the provider's, by which it would fetch what it wrote. */
    private readonly id = `run-${crypto.randomUUID()}`,
  ) {}

  /** Cold: the guarded text, and then one chunk with the calls and the usage. */
  guarded(pieces$: Observable<Piece>): Observable<AIMessageChunk> {
    const { guard, call, id, terms } = this;
    const read = (piece: Piece): readonly string[] => {
      this.pieces.push(piece);
      const text = textIn(piece);
      return text ? call.read({ type: 'text', text }) : [];
    };
    return concat(
      concat(
        pieces$.pipe(flatEach(read)),
        defer(() => (this.end(), EMPTY)),
      ).pipe(
        tap({ error: (error: unknown) => call.fail(error) }),
        guard.text(terms),
        map((content) => new AIMessageChunk({ id, content, response_metadata: this.maker })),
      ),
      defer(() => concat(...this.outputs.map((output) => this.guardedOutput(output)))).pipe(
        reduce((all: Call[], more) => [...all, ...more], []),
        map((outputs) => this.lastChunk(outputs)),
      ),
    );
  }

  /**
   * Reasoning and its signatures pass no guard, so LangChain is not given them. A provider needs them back until the
   * turn's last answer, which lets go of those in `history`.
   */
  keepOriginal(history: readonly BaseMessage[]): void {
    const memo = this.guard.memo<Fields>(ORIGINALS);
    if (this.calls.length === 0) {
      for (const { id } of history) if (id && memo.get(id)) memo.set(id, undefined);
      return;
    }
    const { id, content, tool_calls, additional_kwargs, response_metadata } = this.message as Piece;
    const plain = typeof content === 'string' && Object.keys(additional_kwargs).every((key) => key === 'tool_calls');
    if (!plain)
      memo.set(this.id, parsed(jsonOf({ id, content, tool_calls, additional_kwargs, response_metadata })) as Fields);
  }

  /** Without it, `text` tries every provider's format on each chunk. */
  private get maker(): { model_provider?: string } {
    const { model_provider } = this.pieces[0]?.response_metadata ?? {};
    return model_provider ? { model_provider } : {};
  }

  private end(): void {
    const { guard, call, pieces, terms } = this;
    if (pieces.length === 0) throw new Error('The model’s stream ended with no answer');
    // Joining is slow, and of a reply that has no call, only its usage and its end are needed.
    const callsTools = pieces.some((piece) => callsIn(piece).length > 0);
    const needed = pieces.filter(
      (one, at) => callsTools || !textIn(one) || one.usage_metadata || at === pieces.length - 1,
    );
    const message = (this.message = joined(needed));
    const written = callsIn(message);
    this.outputs = written.filter(({ name = '' }) => terms.isOutput(name));
    for (const { id = '', name = '', args = {} } of written) {
      // Only a stream's chunks have text.
      const sent = typeof args === 'string' ? argumentsAsSent(args, terms.sale, true) : args;
      if (!terms.isOutput(name)) call.read({ type: 'toolCall', id, name, arguments: sent });
    }
    const answer = call.end({ stopReason: stopReasonOf(message), usage: usageOf(message, terms.sale) });
    this.calls = toolCallsOf(answer).map(({ id, name, arguments: params }) => ({
      id,
      name,
      args: guard.mask({ toolName: name, toolCallId: id, params }),
    }));
  }

  /** Emits nothing of an output that is vetoed. */
  private guardedOutput({ id = '', name = '', args }: ReturnType<typeof callsIn>[number]): Observable<Call[]> {
    return guardedWhole(this.guard, textOfValue(args), { json: true }).pipe(
      map((text) => (this.guard.outcome.status === 'cancelled' ? [] : [{ id, name, args: fieldsOf(parsed(text)) }])),
    );
  }

  private lastChunk(outputs: readonly Call[]): AIMessageChunk {
    const { content, usage_metadata, response_metadata: told } = this.message as Piece;
    const { status, code } = this.guard.outcome;
    if (Array.isArray(content) && content.some((part) => isFields(part) && MEDIA.test(part.type)))
      this.guard.warn('An answer’s images, sound and files are left out on LangChain, since no guard can read them');
    return new AIMessageChunk({
      id: this.id,
      content: '',
      // The index 0 is the text's, in the events of version 3.
      tool_call_chunks: [...this.calls, ...outputs].map(({ id, name, args }, at) => ({
        id,
        name,
        args: jsonOf(args),
        index: at + 1,
      })),
      usage_metadata,
      response_metadata: {
        ...Object.fromEntries(Object.entries(told).filter(([key]) => TOLD.includes(key))),
        ...(status === 'cancelled' && { ...FILTERED, turnstream_code: code }),
      },
    });
  }
}

/** Puts back what `keepOriginal` kept, with the calls that LangChain has: they may be masked, or edited by a person. */
export function withOriginals(guard: GuardedTurn, messages: readonly BaseMessage[]): BaseMessage[] {
  const memo = guard.memo<Fields>(ORIGINALS);
  return messages.map((message) => {
    const kept = message.id && memo.get(message.id);
    if (!kept || !AIMessage.isInstance(message)) return message;
    const original = new AIMessage(kept);
    return haveSameCalls(original, message) ? original : answerWith(original, original.content, message.tool_calls);
  });
}
