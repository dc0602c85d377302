import { asyncScheduler, type Observable, type Subscription } from 'rxjs';
import { ModelCalls } from '../../guard/model/model-calls.js';
import { Outbox } from '../../guard/outbound/outbox.js';
import type { Scope } from '../../guard/turn/scope.js';
import type { Services } from '../../guard/turn/services.js';
import type { Outcome } from '../../guard/turn/outcome.js';
import type { AgentStartResult } from '../../hooks/results.js';
import { textOf, toolCallsOf, type AssistantMessage } from '../../messages/messages.js';
import type { Chunk } from '../../messages/model.js';
import { digest } from '../../models/digest.js';
import { abortWith, keyIn, scopeFor, shared, type GuardContext } from './context.js';
import { saysNoMore, type Conversation } from './conversation.js';

export type Ending = Omit<Outcome, 'runId' | 'usage'>;

/** What the prompt points gave, what the gate was shown, and how the turn ends if it said no. */
export interface Verdict {
  readonly added: AgentStartResult;
  readonly prompt: string;
  readonly systemPrompt: string;
  readonly veto?: Ending;
}

/** A tool call that the SDK has been given. */
export interface Expected {
  readonly id: string;
  /** True if it will reach a guarded tool, unless the SDK refuses it. False if the client is to run it. */
  readonly guarded: boolean | undefined;
}

/** The SDK waits up to a minute before a retry. */
const WAIT_MS = 65_000;
/** In place of a call's id, for a turn whose model call failed. */
const RETRY = '';

export const turnsOn = shared<Services, Set<GuardedTurn>>(() => new Set());
/** By session and call id. Several turns may have one id, since some servers give every call the same. */
const waitingOn = shared<Services, Map<string, Set<GuardedTurn>>>(() => new Map());

const waitingFor = (services: Services, ctx: GuardContext, id: string): GuardedTurn[] => [
  ...(waitingOn(services).get(keyIn(ctx, id)) ?? []),
];

/**
 * One call of `streamText` or `generateText`, with all its steps and retries. The SDK tells a model of no such thing,
 * so a request is known by the tool calls that it answers, and a turn ends when no next one can come, or none does.
 */
export class GuardedTurn {
  readonly scope: Scope;
  readonly outbox = new Outbox(undefined);
  readonly calls = new ModelCalls(() => this.chunks$ as Observable<Chunk>);
  /** The model call that is about to be made. */
  chunks$?: Observable<Chunk>;
  /** What the prompt points gave, once the gate has passed it. */
  added?: AgentStartResult;
  /** The gate's verdict, if an approved call asked for it before the model did. */
  early$?: Observable<Verdict>;
  /** How such a turn ends, if the gate said no and no model call follows. */
  veto?: Ending;
  /** What the gate was shown. */
  private readonly gated: Conversation;
  private readonly said: AssistantMessage[] = [];
  private readonly startedAt = asyncScheduler.now();
  private ending?: Ending;
  private ended = false;
  private keys: readonly string[] = [];
  /** The ids of the calls that no guarded tool has been asked about yet. */
  private unclaimed: string[] = [];
  private unsettled = 0;
  private working = 0;
  /** A call waits for a person or a client, so the SDK will not go on in this request. */
  private last = false;
  private timer?: ReturnType<typeof setTimeout>;
  private aborting?: Subscription;

  private constructor(
    services: Services,
    readonly ctx: GuardContext,
    public conversation: Conversation,
  ) {
    this.scope = scopeFor(services, ctx);
    this.gated = conversation;
    const { trigger, channel } = this.scope.ctx;
    turnsOn(services).add(this);
    this.scope.lifetime.aborted$.subscribe(() => this.end({ status: 'aborted', code: 'aborted' }));
    this.scope.emitter.emit('turn_start', { trigger, channel, traceparent: ctx.traceparent });
  }

  /** The turn that a request goes on with, or else a new one. Another `ctx` object is another request's, and must pass the gate. */
  static of(services: Services, ctx: GuardContext, conversation: Conversation, signal?: AbortSignal): GuardedTurn {
    const answer = conversation.messages
      .slice(conversation.history.length)
      .findLast(({ role }) => role === 'assistant');
    const retried = waitingFor(services, ctx, RETRY).filter(
      (turn) => digest(turn.conversation) === digest(conversation),
    );
    const stepped = (answer ? toolCallsOf(answer) : []).flatMap(({ id }) => waitingFor(services, ctx, id));
    const fitting = [...retried, ...stepped].filter((one) => one.ctx === ctx && saysNoMore(conversation, one.gated));
    const turn = fitting.findLast(({ unsettled, working }) => unsettled + working === 0) ?? fitting.at(-1);
    return (turn ?? new GuardedTurn(services, ctx, conversation)).resume(conversation, signal);
  }

  /** The turn whose model made this call, once for each call. `text` tells turns apart that have the same id. */
  static claim(services: Services, ctx: GuardContext, id: string, text: string): GuardedTurn | undefined {
    const turns = waitingFor(services, ctx, id).filter(({ unclaimed }) => unclaimed.includes(id));
    const turn = turns.findLast(({ conversation }) => conversation.text === text) ?? turns.at(-1);
    turn?.unclaimed.splice(turn.unclaimed.indexOf(id), 1);
    return turn;
  }

  noteAnswer(answer: AssistantMessage): void {
    this.said.push(answer);
    this.conversation = { ...this.conversation, messages: [...this.conversation.messages, answer] };
  }

  awaitResults(calls: readonly Expected[]): void {
    this.unclaimed = calls.filter(({ guarded }) => guarded).map(({ id }) => id);
    this.unsettled = this.unclaimed.length;
    this.last = calls.some(({ guarded }) => guarded === false);
    this.wait(
      calls.map(({ id }) => id),
      { status: 'replied' },
    );
  }

  failed(failure: Ending, mayBeRetried: boolean): void {
    if (mayBeRetried) this.wait([RETRY], failure);
    else this.end(failure);
  }

  /** Keeps the turn from ending while a call is judged or run. What it gives says how that went. */
  work(): (became: 'judged' | 'settled' | 'held') => void {
    this.working++;
    clearTimeout(this.timer);
    return (became) => {
      this.working--;
      if (became !== 'judged') this.unsettled--;
      this.last ||= became === 'held';
      this.rest();
    };
  }

  /** Ends the turn if it only waits for a next request. */
  giveUp(): void {
    if (this.ending && this.working === 0) this.end(this.veto ?? this.ending);
  }

  end(ending: Ending): void {
    if (this.ended) return;
    this.ended = true;
    const { scope, said, calls } = this;
    const { runId, sessionId } = scope.ctx;
    const { status, reason = status } = ending;
    const success = status === 'replied' || status === 'cancelled';
    this.stopWaiting();
    turnsOn(scope.services).delete(this);
    this.outbox.close(reason);
    scope.lifetime.end(success);
    const lastAssistant = said.at(-1);
    const { provider = 'none', model = 'none' } = lastAssistant ?? {};
    const assistantTexts = said.map(textOf).filter(Boolean);
    const output = { runId, sessionId, provider, model, assistantTexts, lastAssistant, usage: calls.usage };
    if (this.added) scope.fireEnd(scope.points.llm_output, () => output);
    scope.fireEnd(scope.points.agent_end, () => ({
      runId,
      messages: this.conversation.messages,
      success,
      ...(!success && { error: reason }),
      durationMs: asyncScheduler.now() - this.startedAt,
    }));
    scope.emitter.emit('turn_end', { outcome: { ...ending, runId, usage: calls.usage }, usage: calls.usage });
  }

  private resume(conversation: Conversation, signal: AbortSignal | undefined): this {
    this.stopWaiting();
    this.conversation = conversation;
    this.aborting = abortWith(this.scope, signal);
    return this;
  }

  private wait(ids: readonly string[], ending: Ending): void {
    if (this.ended) return;
    const waiting = waitingOn(this.scope.services);
    this.ending = ending;
    this.keys = ids.map((id) => keyIn(this.ctx, id));
    for (const key of this.keys) waiting.set(key, (waiting.get(key) ?? new Set()).add(this));
    this.rest();
  }

  private rest(): void {
    if (!this.ending || this.working > 0) return;
    clearTimeout(this.timer);
    if (this.last && this.unsettled === 0) return this.giveUp();
    this.timer = setTimeout(() => this.giveUp(), WAIT_MS);
    // It must not keep a script from exiting. Outside Node, a timer is a number.
    (this.timer as { unref?: () => void }).unref?.();
  }

  private stopWaiting(): void {
    const waiting = waitingOn(this.scope.services);
    for (const key of this.keys) if (waiting.get(key)?.delete(this) && !waiting.get(key)?.size) waiting.delete(key);
    clearTimeout(this.timer);
    this.aborting?.unsubscribe();
    this.keys = [];
    this.ending = undefined;
  }
}
