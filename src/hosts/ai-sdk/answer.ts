import { OUTBOUND_POINTS, type GuardedTurn } from '../../guard/index.js';
import { alike } from '../../hooks/trace.js';
import { DEFAULT_LIMITS } from '../../messages/limits.js';
import type { StopReason } from '../../messages/messages.js';
import type { Chunk, ModelName } from '../../messages/model.js';
import { ReplySize } from '../../messages/reply-size.js';
import { argumentsAsSent } from '../../models/answer/arguments.js';
import { PartsSize } from '../../models/answer/parts-size.js';
import { usageOf } from '../../models/answer/usage.js';
import { parsed } from '../../messages/json.js';
import { RUNS_ELSEWHERE, sellerOf, type Guards } from '../context.js';
import { inputFrom, paramsOf } from '../conversation.js';
import { finishAs, type Part } from './parts.js';
import { ShownText } from './shown-text.js';
import { Thoughts } from './thoughts.js';

const STOP_REASONS: Readonly<Record<string, StopReason | undefined>> = {
  'tool-calls': 'toolUse',
  length: 'length',
  'content-filter': 'refusal',
  error: 'error',
  interrupted: 'error',
};

/** They have no place in the answer's content, so they need not wait their turn. */
const UNORDERED = /^(tool-input-|ping$|raw$)/;
const UNREAD = /^(file|reasoning-file|custom)$/;

interface Closing {
  readonly failed?: boolean;
  /** Why the reader does not have the whole reply. */
  readonly veto?: string;
  readonly sources?: readonly Part<'source'>[];
}

/** One answer on its way from the provider to the SDK. The guards are given its chunks, and the SDK what they leave. */
export class Answer {
  readonly text = new ShownText((part) => this.emit(part));
  /** Those that the SDK has to get a result for. */
  calls: Part<'tool-call'>[] = [];
  /** Under an outbound handler they are held, until it has read them too. */
  readonly sources: Part<'source'>[] = [];
  readonly thoughts: Thoughts;
  finish?: Part<'finish'>;
  error?: Part<'error'>;
  /** From the first tool call on. The SDK would have a call judged before its answer had been paid for and sent. */
  private readonly held: Part[] = [];
  /** By id: the calls whose arguments are held back until they are whole, and can be masked. */
  private readonly inputs = new Map<string, { readonly toolName: string; text: string }>();
  /** The ids of the calls that are given only whole, since they may yet be refused. */
  private readonly unsent = new Set<string>();
  private wasGuarded = false;
  private readonly size: PartsSize;

  constructor(
    private readonly guard: GuardedTurn,
    private readonly step: Guards & { readonly name: ModelName; readonly streams: boolean },
    private readonly give: (part: Part) => void,
    private readonly mayRunUnguarded: (toolName: string) => boolean,
  ) {
    this.thoughts = new Thoughts(guard);
    const { replyChars = DEFAULT_LIMITS.replyChars, imageChars = DEFAULT_LIMITS.imageChars } = step.ctx.limits ?? {};
    this.size = new PartsSize(new ReplySize(replyChars), new ReplySize(imageChars, 'imageChars'));
  }

  /** Until an outbound handler is registered, which may be in mid-answer, all passes as it is. */
  get guarded(): boolean {
    return (this.wasGuarded ||= this.guard.hasHandlers(...OUTBOUND_POINTS));
  }

  read(part: Part): Chunk[] {
    this.size.add(part);
    switch (part.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        if (this.guarded) this.text.hold(part);
        else this.text.pass(part);
        return part.type === 'text-delta' ? [{ type: 'text', text: part.delta }] : [];
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        for (const shown of this.guarded ? this.thoughts.withhold(part) : [part]) this.emit(shown);
        return part.type === 'reasoning-delta' ? [{ type: 'thinking', text: part.delta }] : [];
      case 'tool-input-start':
        if (this.masks(part)) this.inputs.set(part.id, { toolName: part.toolName, text: '' });
        if (this.restores(part)) this.unsent.add(part.id);
        else this.emit(this.offered(part));
        return [];
      case 'tool-input-delta':
      case 'tool-input-end':
        if (!this.unsent.has(part.id)) this.readInput(part);
        return [];
      case 'tool-call':
        return this.readCall(this.restores(part) ? this.restored(this.offered(part)) : this.offered(part));
      case 'finish':
        return [this.readFinish(part)];
      case 'error':
        this.error = part;
        throw part.error;
      default:
        this.readOther(part);
        return [];
    }
  }

  /** Gives the SDK the rest. */
  close({ failed, veto, sources = [] }: Closing): void {
    const untouched = this.text.close(alike(sources, this.sources));
    for (const part of [...sources, ...this.held]) if (!failed || part.type !== 'tool-call') this.give(part);
    if (this.error) this.give(this.error);
    const finish = this.finish ?? (this.error && finishAs('error'));
    if (!finish) return;
    const { finishReason } = veto ? finishAs('content-filter', veto) : finish;
    // Its metadata may hold the text too, as log probabilities do.
    this.give({ ...finish, finishReason, providerMetadata: untouched ? finish.providerMetadata : undefined });
  }

  /** The SDK would run a tool that `toolsAllow` took away. Under another name, it tells the model that there is none. */
  private offered<Call extends Part<'tool-call' | 'tool-input-start'>>(part: Call): Call {
    const allowed = part.providerExecuted === true || this.guard.offers(part.toolName);
    return allowed ? part : { ...part, toolName: `not_on_offer_${part.toolName}`.slice(0, 64) };
  }

  /** The SDK shows a call's arguments to the page. Only a tool that is guarded here can get the real ones back. */
  private masks({ toolName, providerExecuted }: Part<'tool-call' | 'tool-input-start'>): boolean {
    return this.guard.masks && !providerExecuted && !this.mayRunUnguarded(toolName);
  }

  /** Any other tool is asked nothing before it runs, so it must not be handed a placeholder. */
  private restores({ toolName, providerExecuted }: Part<'tool-call' | 'tool-input-start'>): boolean {
    return this.guard.masks && !providerExecuted && this.mayRunUnguarded(toolName);
  }

  /** A call that may not have its values goes to no tool, and the model finds the reason in place of its arguments. */
  private restored(part: Part<'tool-call'>): Part<'tool-call'> {
    const input = parsed(part.input) ?? part.input;
    if (!this.guard.hides(input)) return part;
    const verdict = this.guard.restore({ toolName: part.toolName, params: paramsOf(input) });
    return verdict.action === 'allow'
      ? { ...part, input: JSON.stringify(inputFrom(verdict.params, input)) }
      : {
          ...part,
          toolName: `refused_${part.toolName}`.slice(0, 64),
          input: JSON.stringify({ error: verdict.reason }),
        };
  }

  private masked({ toolName, toolCallId }: { toolName: string; toolCallId: string }, text: string): string {
    const input = parsed(text) ?? text;
    const params = paramsOf(input);
    const masked = this.guard.mask({ toolName, toolCallId, params });
    if (masked === params) return text;
    return input === text ? String(masked.input) : JSON.stringify(inputFrom(masked, input));
  }

  private readInput(part: Part<'tool-input-delta' | 'tool-input-end'>): void {
    const { id } = part;
    const input = this.inputs.get(id);
    if (input && part.type === 'tool-input-delta') return void (input.text += part.delta);
    if (input?.text)
      this.emit({ type: 'tool-input-delta', id, delta: this.masked({ ...input, toolCallId: id }, input.text) });
    this.emit(part);
  }

  private readCall(part: Part<'tool-call'>): Chunk[] {
    this.calls.push(part);
    if (!part.providerExecuted) {
      this.held.push(this.masks(part) ? { ...part, input: this.masked(part, part.input) } : part);
      // What becomes of an input that is no JSON is for the SDK to say, which may have it repaired.
      const { name, streams } = this.step;
      const input = parsed(part.input) === undefined ? {} : argumentsAsSent(part.input, name, streams);
      return [{ type: 'toolCall', id: part.toolCallId, name: part.toolName, arguments: input }];
    }
    this.guard.reportGap(`The tool ${part.toolName} ${RUNS_ELSEWHERE}`, { toolName: part.toolName, tooLate: true });
    this.emit(part);
    return [];
  }

  private readFinish(part: Part<'finish'>): Chunk {
    this.finish = part;
    const { ctx, name } = this.step;
    const usage = usageOf(part, { seller: sellerOf(ctx, name.provider), model: name.model });
    return { type: 'finish', stopReason: STOP_REASONS[part.finishReason.unified] ?? 'stop', usage };
  }

  private readOther(part: Part): void {
    if (part.type === 'tool-result') this.calls = this.calls.filter((call) => call.toolCallId !== part.toolCallId);
    if (UNREAD.test(part.type))
      this.guard.reportGap(`A model's ${part.type} part is not text`, { points: OUTBOUND_POINTS, tooLate: true });
    if (part.type === 'source' && this.guarded) this.sources.push(part);
    else if (part.type !== 'raw' || !this.guarded) this.emit(part);
  }

  private emit(part: Part): void {
    if (this.held.length > 0 && !UNORDERED.test(part.type)) this.held.push(part);
    else this.give(part);
  }
}
