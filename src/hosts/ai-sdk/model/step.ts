import type { LanguageModelV3CallOptions } from '@ai-sdk/provider';
import { catchError, defer, EMPTY, ignoreElements, map, mergeMap, Observable, of, tap, throwError } from 'rxjs';
import { messageOf } from '../../../errors/errors.js';
import type { Guarded, Outgoing } from '../../../guard/outbound/guard.js';
import type { Scope } from '../../../guard/turn/scope.js';
import type { Services } from '../../../guard/turn/services.js';
import { afresh } from '../../../agent/run/output.js';
import { codeOf } from '../../../guard/turn/outcome.js';
import { textOf, toolCallsOf, type AssistantMessage } from '../../../messages/messages.js';
import type { ModelName } from '../../../messages/model.js';
import { fieldsOf } from '../../../models/json.js';
import { costOf, sellerNamed } from '../../../models/prices.js';
import { untilAborted, type GuardContext } from '../context.js';
import { conversationOf } from '../conversation.js';
import { noteDenials } from '../tools/approvals.js';
import { GuardedTurn, type Ending, type Expected } from '../turn.js';
import { checkTool, checkUnfired, handlersOn, PROMPT_POINTS, RUNS_ELSEWHERE, runsGuarded } from '../unguarded.js';
import { Answer } from './answer.js';
import { admit, withoutBlocked } from './gate.js';
import { finishAs, type Part } from './parts.js';
import { withAdded } from './request.js';
import { withThoughts } from './thoughts.js';

/** One call that the SDK makes to a guarded model. */
export interface StepRequest {
  readonly services: Services;
  readonly ctx: GuardContext;
  readonly name: ModelName;
  readonly options: LanguageModelV3CallOptions;
  readonly streams: boolean;
  /** Cold: calls the real model. */
  readonly call: (options: LanguageModelV3CallOptions) => Observable<Part>;
}

class Step {
  private readonly scope: Scope;
  private readonly messageId: string;
  private readonly destination: { readonly to: string; readonly channel?: string; readonly accountId?: string };

  constructor(
    private readonly turn: GuardedTurn,
    private readonly request: StepRequest,
    private readonly give: (part: Part) => void,
  ) {
    this.scope = turn.scope.with({ modelProviderId: request.name.provider, modelId: request.name.model });
    const { runId, conversationId = '', channel, accountId } = this.scope.ctx;
    this.messageId = `${runId}:${turn.conversation.messages.length}`;
    this.destination = { to: conversationId, channel, accountId };
  }

  run(): Observable<unknown> {
    const { turn, scope, request } = this;
    return defer(() => admit(turn, scope, request.options, request.name)).pipe(
      mergeMap((veto) => (veto ? this.refuse(veto) : this.ask())),
      tap({ error: (error: unknown) => turn.failed(failure(error), fieldsOf(error).isRetryable === true) }),
    );
  }

  private refuse(veto: Ending): Observable<unknown> {
    return this.notify(veto).pipe(
      tap((content) => {
        this.turn.end({ ...veto, content });
        this.give(finishAs('content-filter', veto.code));
      }),
    );
  }

  /** Tells the reader why there is no reply, if there are words for that. Emits the words that the guards left. */
  private notify({ code, content = '' }: Ending): Observable<string | undefined> {
    const fixed = code === 'guard_failed';
    const id = `${this.messageId}:notice`;
    this.scope.emitter.listener = undefined;
    return this.send(fixed ? GUARD_FAILED : content, { kind: 'notice', fixed }).pipe(
      map(({ payload: { text: delta } = {} }) => {
        if (!delta) return undefined;
        this.give({ type: 'text-start', id });
        this.give({ type: 'text-delta', id, delta });
        this.give({ type: 'text-end', id });
        return delta;
      }),
    );
  }

  private ask(): Observable<unknown> {
    const { turn, scope, messageId, destination } = this;
    const { services, ctx, name, options, streams, call } = this.request;
    const injects = handlersOn(services, PROMPT_POINTS).length > 0;
    const sent = withAdded(
      { ...options, prompt: withThoughts(services, ctx, options.prompt, injects) },
      turn.added ?? {},
    );
    const seller = ctx.pricedAs === false ? undefined : (ctx.pricedAs ?? sellerNamed(name.provider));
    const answer = new Answer(turn, scope, (usage) => costOf(seller, name.model, usage), this.give);
    const runs = guardedAmong(services, ctx, sent);
    // JSON is guarded whole, since an escape could hide text from a guard.
    const json = options.responseFormat?.type === 'json' && answer.guarded;
    const sink = streams && !json ? turn.outbox.openStream(scope, messageId, { destination }) : undefined;

    // Text that was withdrawn comes again under another id, and the SDK cannot take the first back.
    let live = sink !== undefined;
    scope.emitter.listener = (event) => {
      live &&= event.type !== 'reply_end' && event.type !== 'reply_held';
      if (live && event.type === 'reply_delta' && answer.guarded) answer.text.show(event.text);
    };
    let streamEnded = false;
    turn.chunks$ = defer(() => call(sent)).pipe(
      mergeMap((part) => answer.read(part)),
      tap({ complete: () => (streamEnded = true) }),
    );
    const request = { ...name, systemPrompt: '', messages: [], tools: [] };
    return turn.calls.ask(scope, { request, purpose: 'turn', sink }).pipe(
      catchError((error: unknown) => {
        // What the provider told in its stream, the SDK is told in ours.
        if (!streamEnded && !answer.error && !answer.finish) return throwError(() => error);
        turn.failed(failure(error), answer.error !== undefined);
        answer.close({ failed: true });
        return EMPTY;
      }),
      mergeMap(({ message }) => this.deliver(answer, message, json, runs)),
    );
  }

  private deliver(answer: Answer, message: AssistantMessage, json: boolean, runs: Runs): Observable<unknown> {
    const { turn } = this;
    const { unified } = (answer.finish as Part<'finish'>).finishReason;
    // After any other finish, the SDK runs no tool.
    const calls = unified === 'stop' || unified === 'tool-calls' ? [...answer.calls.values()] : [];
    const kind = toolCallsOf(message).length === 0 ? 'final' : 'interim';
    const check: Outgoing['check'] = ({ text = '' }) =>
      !answer.guarded || answer.text.canBecome(text) ? of(true) : throwError(() => CHANGED);
    turn.noteAnswer(message);
    return this.send(json ? afresh(textOf(message)) : textOf(message), { kind, check }).pipe(
      catchError((error: unknown) =>
        error === CHANGED ? of<Guarded>({ cancelled: CHANGED.message }) : throwError(() => error),
      ),
      mergeMap(({ payload, cancelled: reason, failure: failed }) => {
        if (!payload && calls.length === 0) {
          const veto: Ending = { status: 'cancelled', code: failed ? 'guard_failed' : 'outbound_veto', reason };
          return this.notify(veto).pipe(
            tap(() => {
              turn.end(veto);
              answer.close({ veto: veto.code });
            }),
          );
        }
        if (payload && answer.guarded) answer.text.complete(payload.text ?? '');
        if (calls.length > 0) turn.awaitResults(calls.map((call) => expected(call, runs)));
        else turn.end({ status: 'replied', content: payload?.text, ...cutShort(message) });
        answer.close({});
        return EMPTY;
      }),
    );
  }

  private send(text: string, how: Pick<Outgoing, 'kind' | 'check' | 'fixed'>): Observable<Guarded> {
    const { turn, scope, destination, messageId } = this;
    if (!text) return of({ payload: {} });
    return turn.outbox.send(scope, { ...how, payload: { text }, destination }, messageId);
  }
}

const GUARD_FAILED = 'Something went wrong, and this message was not answered.';

const CHANGED = new Error('The outbound handlers changed, and would rewrite text that has been shown');

const cutShort = ({ stopReason }: AssistantMessage): Pick<Ending, 'stopReason'> =>
  stopReason === 'length' || stopReason === 'refusal' ? { stopReason } : {};

const failure = (error: unknown): Ending => ({ status: 'failed', code: codeOf(error), reason: messageOf(error) });

/** By name: whether a tool runs behind its guards. Undefined for one that `guardTools` has not seen. */
type Runs = ReadonlyMap<string, boolean | undefined>;

const expected = ({ toolCallId, toolName, providerExecuted }: Part<'tool-call'>, runs: Runs): Expected => ({
  id: toolCallId,
  guarded: providerExecuted ? undefined : runs.get(toolName),
});

function guardedAmong(services: Services, ctx: GuardContext, { tools = [] }: LanguageModelV3CallOptions): Runs {
  const runs = new Map(
    tools.map((tool) => [
      tool.name,
      runsGuarded.get((tool.type === 'provider' ? tool.args : tool.providerOptions) ?? tool),
    ]),
  );
  for (const [name, guarded] of runs)
    if (!guarded) checkTool(services, ctx, name, guarded === false ? RUNS_ELSEWHERE : 'was not given to guardTools');
  return runs;
}

/** Cold: the answer's parts as the SDK may have them. Unsubscribing before their end aborts the turn. */
export const step = (given: StepRequest): Observable<Part> =>
  new Observable((subscriber) => {
    const { services, ctx } = given;
    const { abortSignal } = given.options;
    const prompt = withoutBlocked(services, ctx, given.options.prompt);
    checkUnfired(services, ctx);
    noteDenials(services, ctx, prompt);
    const turn = GuardedTurn.of(services, ctx, conversationOf(prompt), abortSignal);
    const { lifetime } = turn.scope;
    const request = { ...given, options: { ...given.options, prompt } };
    return new Step(turn, request, (part) => subscriber.next(part))
      .run()
      .pipe(ignoreElements(), untilAborted(turn.scope, abortSignal), tap({ unsubscribe: () => lifetime.abort() }))
      .subscribe(subscriber);
  });
