import { concatAll, defer, filter, finalize, from, lastValueFrom, map, mergeMap, noop, Observable } from 'rxjs';
import type { RunOptions, Verdict } from '../../guard/index.js';
import { jsonOf } from '../../messages/json-text.js';
import type { Params } from '../../messages/messages.js';
import { type ModelOutput, type Shape } from '../../messages/sdk-tool.js';
import { isFields } from '../../messages/json.js';
import { shared } from '../../async/shared.js';
import { approverOf, type Guards } from '../context.js';
import { inputFrom, paramsOf } from '../conversation.js';
import { untilAborted } from '../streams.js';
import { conversationOf, deniedIn, isConsented, latestText, promptOf, type Message } from './conversation.js';
import { admitCall, goesToClient, judge, openAlone, takeConsent, type Placed } from './judging.js';
import { Output, type Made } from './tool-output.js';
import { SpanningTurn } from './spanning-turn.js';

/** What the SDK tells `needsApproval` and `execute`. */
export interface CallOptions {
  readonly toolCallId: string;
  readonly messages: readonly Message[];
  readonly abortSignal?: AbortSignal;
}

/** By a step's messages, and then by the hooks. */
const denialsTold = shared<object, Map<object, Promise<unknown>>>(() => new Map());

/** One tool of the SDK behind the guards. The SDK asks `needsApproval` first, and then has it `run`. */
export class GuardedTool {
  /** By a call's input: what the model reads of its output. */
  readonly forModel = new WeakMap<object, ModelOutput>();
  /** By a step's messages, which are one array for both questions, and no other step's. */
  private readonly placedIn = shared<object, Map<string, Placed>>(() => new Map());

  constructor(
    private readonly guards: Guards,
    private readonly name: string,
    private readonly tool: Shape,
  ) {}

  async needsApproval(input: unknown, options: CallOptions): Promise<boolean> {
    const placed = this.place(input, options);
    const { call, consented, guard, turn } = placed;
    const done = turn?.work(options.toolCallId);
    let asks = false;
    try {
      const verdict = await lastValueFrom(
        this.judge(placed, input, options).pipe(untilAborted(options.abortSignal)),
      ).catch(noop);
      // Version 6 takes a no for a forged approval, and `run` has the true reason to give.
      if (!verdict || verdict.action === 'deny') return consented;
      const first = verdict.action === 'ask' ? verdict.requests[0] : undefined;
      if (first && first.runId !== guard.ctx.runId) return consented;
      const params = verdict.action === 'allow' ? verdict.params : (first?.params ?? {});
      const announce = goesToClient(this.guards, guard, verdict);
      const { needsApproval: own = false } = this.tool;
      asks =
        announce || (typeof own === 'function' ? await own.call(this.tool, inputFrom(params, input), options) : own);
      if (asks && !consented) guard.defer(call, { announce });
      return asks;
    } finally {
      done?.(asks && !consented ? 'held' : 'judged');
    }
  }

  /** Cold: emits the call's screened output, after its screened progress if that is asked for. */
  run(input: unknown, options: CallOptions, withProgress: boolean): Observable<unknown> {
    let done: ((became: 'settled') => void) | undefined;
    return new Observable<Observable<unknown>>((subscriber) => {
      const placed = this.place(input, options);
      const { call, guard, turn } = placed;
      done = turn?.work(options.toolCallId) ?? (() => void guard.end());
      this.placedIn(options.messages).delete(jsonOf(call));
      const output = new Output();
      const onProgress: RunOptions['onProgress'] = (made, screened$) =>
        subscriber.next(
          screened$.pipe(
            filter(({ status }) => status === 'ok'),
            map(({ result }) => output.forApp(result, made as Made)),
          ),
        );
      const execute = (params: Params): unknown => output.steps(this.tool, inputFrom(params, input), options);
      return this.judge(placed, input, options)
        .pipe(
          mergeMap((verdict) => takeConsent(this.guards, placed, verdict)),
          mergeMap(() =>
            guard.runTool(call, execute, { approve: approverOf(this.guards.ctx), ...(withProgress && { onProgress }) }),
          ),
          untilAborted(options.abortSignal),
          map(({ result }) =>
            defer(() => {
              const forModel = output.forModel(result);
              if (forModel && isFields(input)) this.forModel.set(input, forModel);
              return [output.forApp(result)];
            }),
          ),
        )
        .subscribe(subscriber);
    }).pipe(
      concatAll(),
      finalize(() => done?.('settled')),
    );
  }

  /** With no guarded model to read them, a step's first call tells the guards which earlier ones the client has denied. */
  private judge(placed: Placed, input: unknown, { messages }: CallOptions): Observable<Verdict> {
    const { guard, turn } = placed;
    if (turn) return judge(placed, this.tool, input);
    const denials = denialsTold(messages);
    const told =
      denials.get(this.guards.hooks) ??
      Promise.allSettled(deniedIn(messages).map((call) => guard.answer(call, 'deny')));
    denials.set(this.guards.hooks, told);
    return from(told).pipe(mergeMap(() => judge(placed, this.tool, input)));
  }

  private place(input: unknown, options: CallOptions): Placed {
    const { toolCallId, messages, abortSignal: signal } = options;
    const call = { toolName: this.name, toolCallId, params: paramsOf(input) };
    const known = this.placedIn(messages).get(jsonOf(call));
    if (known) return known;
    const consented = isConsented(messages, toolCallId);
    const turn = consented
      ? admitCall(this.guards, toolCallId, conversationOf(promptOf(messages)), signal)
      : SpanningTurn.claim(this.guards, toolCallId, latestText(messages));
    const guard = turn?.guard ?? openAlone(this.guards, this.name, signal);
    const placed = { call, consented, guard, turn };
    this.placedIn(messages).set(jsonOf(call), placed);
    return placed;
  }
}
