import { concatAll, defer, filter, from, lastValueFrom, map, noop, Observable } from 'rxjs';
import { isPlain } from '../../../async/context.js';
import type { Services } from '../../../guard/turn/services.js';
import { toResult } from '../../../guard/tools/output.js';
import { judge, runTool, type CallDecision, type CallWatcher } from '../../../guard/tools/run-tool.js';
import { screen } from '../../../guard/tools/screen.js';
import type { Params, ToolCallBlock, ToolResultMessage } from '../../../messages/messages.js';
import type { Schema } from '../../../messages/schema.js';
import { standardOf, type ModelOutput, type Shape } from '../../../messages/sdk-tool.js';
import type { Tool } from '../../../messages/tool.js';
import { isFields } from '../../../models/json.js';
import { abortWith, scopeFor, shared, untilAborted, type GuardContext } from '../context.js';
import { latestText } from '../conversation.js';
import { admitApproved } from '../model/gate.js';
import { GuardedTurn } from '../turn.js';
import { checkCaller } from '../unguarded.js';
import { askedOfClient, cancelAsked, hold, isConsented, seek, takeHeld, type Judged } from './approvals.js';
import { jsonOf, Output, type Made } from './output.js';

/** What the SDK tells `needsApproval` and `execute`. */
export interface CallOptions {
  readonly toolCallId: string;
  readonly messages: readonly { readonly role: string; readonly content: unknown }[];
  readonly abortSignal?: AbortSignal;
}

/** Handlers are given an object, so a tool's input of another kind goes into one. */
const isParams = (input: unknown): input is Params => isFields(input) && isPlain(input);
const inputFrom = (params: Params, given: unknown): unknown => (isParams(given) ? params : params.input);

/** One tool of the SDK behind the guards. The SDK asks `needsApproval` first, and the guards' answer is kept for `run`. */
export class GuardedTool {
  /** By a call's input: what the model reads of its output. */
  readonly forModel = new WeakMap<object, ModelOutput>();
  /** By a step's messages, which are one array for both questions, and no other step's. */
  private readonly judgedIn = shared<object, Map<string, Judged>>(() => new Map());

  constructor(
    private readonly services: Services,
    private readonly ctx: GuardContext,
    private readonly name: string,
    private readonly tool: Shape,
  ) {}

  async needsApproval(input: unknown, options: CallOptions): Promise<boolean> {
    const { services, ctx, tool } = this;
    const consented = isConsented(options.messages, options.toolCallId);
    const judged = this.judged(input, options, consented);
    const done = judged.turn?.work();
    let asks = false;
    try {
      const { event, result = {} } = await judged.decision.catch(() => ({ event: undefined, result: undefined }));
      // Version 6 takes a no for a forged approval, and `run` has the true reason to give.
      if (!event || result.block || judged.asked?.length) return consented;
      const { params } = event;
      const scope = scopeFor(services, ctx, judged.runId);
      const asked = askedOfClient(scope, ctx, { call: judged.call, params, approvals: result.approvals ?? [] });
      const { needsApproval: own = false } = tool;
      asks =
        asked.length > 0 || (typeof own === 'function' ? await own.call(tool, inputFrom(params, input), options) : own);
      if (asks && !consented) hold(scope, ctx, judged, asked);
      return asks;
    } finally {
      done?.(asks && !consented ? 'held' : 'judged');
    }
  }

  /** Cold: emits the call's screened output, after its screened progress if that is asked for. */
  run(input: unknown, options: CallOptions, withProgress: boolean): Observable<unknown> {
    return new Observable<Observable<unknown>>((subscriber) => {
      const { services, ctx, name, tool } = this;
      const { toolCallId, messages, abortSignal } = options;
      const consented = isConsented(messages, toolCallId);
      const judged = this.judged(input, options, consented);
      const done = judged.turn?.work();
      this.judgedIn(messages).delete(toolCallId + judged.signature);
      const { call } = judged;
      const output = new Output();
      const watcher: CallWatcher = {
        onCall: noop,
        onEnd: noop,
        onProgress(scope, event, made) {
          if (!withProgress) return;
          const screened$ = defer(() => screen(scope, event, toResult(call, made)));
          subscriber.next(
            screened$.pipe(
              filter(({ status }) => status === 'ok'),
              map(({ result }) => output.forApp(result, made as Made)),
            ),
          );
        },
      };
      const ours = {
        ...this.checking(call, input),
        execute: (params: Params) => output.steps(tool, inputFrom(params, input), options),
      };
      const last = (result: ToolResultMessage): unknown => {
        const forModel = output.forModel(result);
        if (forModel && isFields(input)) this.forModel.set(input, forModel);
        return output.forApp(result);
      };
      const scope = scopeFor(services, ctx, judged.runId);
      subscriber.add(abortWith(scope, abortSignal));
      subscriber.add(() => done?.('settled'));
      return defer(() =>
        runTool(scope, {
          call,
          tools: new Map([[name, ours]]),
          judged: from(judged.decision),
          watcher,
          seekApprovals: (own, needed) => seek(own, ctx, judged, consented, needed),
        }),
      )
        .pipe(
          untilAborted(scope, abortSignal),
          map((result) => defer(() => [last(result)])),
        )
        .subscribe(subscriber);
    }).pipe(concatAll());
  }

  private claimTurn({ toolCallId, messages }: CallOptions): GuardedTurn | undefined {
    const { services, ctx } = this;
    const turn = GuardedTurn.claim(services, ctx, toolCallId, latestText(messages));
    if (!turn) checkCaller(services, ctx, this.name);
    return turn;
  }

  private judged(input: unknown, options: CallOptions, consented: boolean): Judged {
    const { toolCallId: id, messages } = options;
    const signature = jsonOf([this.name, input]);
    const step = this.judgedIn(messages);
    const judged = step.get(id + signature) ?? {
      ...(consented ? this.admit(input, options, signature) : this.judge(input, options, this.claimTurn(options))),
      signature,
    };
    step.set(id + signature, judged);
    return judged;
  }

  /** An approved call. The gate is asked first, and only then does an earlier judgement count, or a new one begin. */
  private admit(input: unknown, options: CallOptions, signature: string): Omit<Judged, 'signature'> {
    const { services, ctx, name: toolName } = this;
    const { turn, refusal } = admitApproved(services, ctx, { ...options, toolName });
    const held = takeHeld(services, ctx, options.toolCallId, signature);
    const { call = this.callOf(input, options), runId = turn.scope.ctx.runId, asked } = held ?? {};
    const decision = refusal.then((blockReason): CallDecision | Promise<CallDecision> => {
      if (blockReason === undefined) return (held ?? this.judge(input, options, turn)).decision;
      if (held) cancelAsked(scopeFor(services, ctx, runId), held);
      const event = { toolName, toolCallId: call.id, params: call.arguments, runId };
      return { event, result: { block: true, blockReason } };
    });
    void decision.catch(noop);
    return { call, runId, decision, turn, asked };
  }

  private callOf(input: unknown, { toolCallId }: CallOptions): ToolCallBlock {
    return { type: 'toolCall', id: toolCallId, name: this.name, arguments: isParams(input) ? input : { input } };
  }

  private judge(input: unknown, options: CallOptions, turn: GuardedTurn | undefined): Omit<Judged, 'signature'> {
    const { toolCallId, abortSignal = turn?.scope.ctx.signal } = options;
    const call = this.callOf(input, options);
    const { arguments: params } = call;
    const about = { toolName: this.name, toolCallId };
    const scope = scopeFor(this.services, this.ctx, turn?.scope.ctx.runId).with(about);
    const { runId } = scope.ctx;
    const aborting = abortWith(scope, abortSignal);
    const decision$ = defer(() => judge(scope, this.checking(call, input), { ...about, params, runId }));
    const decision = lastValueFrom(decision$.pipe(untilAborted(scope, abortSignal)));
    // An abort may come before anybody waits for the decision.
    void decision.catch(noop).then(() => aborting.unsubscribe());
    return { call, runId, decision, turn };
  }

  /** The SDK has parsed the input, and a transform must not run twice. So a rewrite is checked, and not parsed. */
  private checking(call: ToolCallBlock, input: unknown): Tool<unknown> {
    const validate: Schema['~standard']['validate'] = async (value) => {
      if (jsonOf(value) === jsonOf(call.arguments)) return { value };
      const result = await standardOf(this.tool.inputSchema)['~standard'].validate(inputFrom(value as Params, input));
      return result.issues ? result : { value };
    };
    return { description: '', parameters: { '~standard': { vendor: 'turnstream', validate } }, execute: noop };
  }
}
