import {
  Usage,
  type AgentInputItem,
  type Model,
  type ModelRequest,
  type ModelResponse,
  type ModelRetryAdvice,
  type ModelRetryAdviceRequest,
  type SerializedTool,
  type StreamEvent,
} from '@openai/agents-core';
import { concat, defer, ignoreElements, lastValueFrom, map, mergeMap, Observable, tap } from 'rxjs';
import { OUTBOUND_POINTS, type Denial, type GuardedTurn, type StartedCall } from '../../guard/index.js';
import type { Fields } from '../../messages/json.js';
import type { Chunk } from '../../messages/model.js';
import type { ToolSpec } from '../../messages/tool.js';
import { guardedCitations } from '../citations.js';
import { sellerOf, withholds } from '../context.js';
import { flatEach, streamOf, untilAborted } from '../streams.js';
import { Answer, forgetThoughts, messageWith, withThoughts, type Response } from './answer.js';
import { reportTool, type AgentGuards, type AnyAgent } from './context.js';
import { Input, maskedInput } from './conversation.js';
import { takeRejections } from './guarded-tool.js';
import { runOf, type AgentRun } from './runner.js';

type Request = ModelRequest & { readonly input: AgentInputItem[] };
type Ready = StartedCall & { readonly sent: Request; readonly model: Model };
type Give = (event: StreamEvent) => void;

const specOf = (tool: SerializedTool): ToolSpec =>
  tool.type === 'function'
    ? { name: tool.name, description: tool.description, parameters: { ...tool.parameters } }
    : { name: tool.name, description: '', parameters: {} };

const RAW_IN_RUN = 'A run that started with an unguarded agent keeps the user’s message unmasked. Guard that agent';

/** After any other item, such as a call to a shell, the SDK calls the model again. */
const CLOSING = new Set([undefined, 'message', 'reasoning', 'hosted_tool_call', 'compaction']);

/** The SDK gives default settings only to a model that it knows by name. Its spans would hold the raw answer. */
function asUnwrapped(turn: GuardedTurn, agent: AnyAgent, request: Request): Request {
  const promptChooses = agent.model === '' && request.prompt !== undefined;
  const { reasoning, text } = promptChooses ? {} : agent.modelSettings;
  return {
    ...request,
    modelSettings: { ...(reasoning && { reasoning }), ...(text && { text }), ...request.modelSettings },
    overridePromptModel: agent.model !== '',
    tracing: request.tracing && withholds(turn) ? 'enabled_without_data' : request.tracing,
    signal: AbortSignal.any([turn.ctx.signal, request.signal].filter((one) => one !== undefined)),
  };
}

export class GuardedModel implements Model {
  /** The names of the tools that have come from the agent. Any other is one that the SDK has added. */
  readonly known = new Set<string>();
  /** Not a plain field, which would show with the state of every error that the app logs. It has real values. */
  readonly #guards: AgentGuards;

  constructor(
    guards: AgentGuards,
    private readonly agent: AnyAgent,
  ) {
    this.#guards = guards;
  }

  async getResponse(request: ModelRequest): Promise<ModelResponse> {
    const last = await lastValueFrom(this.step(request, false));
    const { id, usage, ...response } = (last as { response: Response }).response;
    return { ...response, responseId: id || undefined, usage: usage instanceof Usage ? usage : new Usage(usage) };
  }

  getStreamedResponse(request: ModelRequest): AsyncIterable<StreamEvent> {
    return streamOf(this.step(request, true));
  }

  async getRetryAdvice(failure: ModelRetryAdviceRequest): Promise<ModelRetryAdvice | undefined> {
    const { model } = await this.chosen(runOf(this.#guards));
    return model.getRetryAdvice?.(failure);
  }

  /** The model that the runner would have chosen, and the agent as if it had named that one. */
  private async chosen({ entry }: AgentRun): Promise<{ model: Model; agent: AnyAgent }> {
    const { model: usual, modelProvider } = entry.runner.config;
    const agent = this.agent.model || !usual ? this.agent : this.agent.clone({ model: usual });
    return { agent, model: typeof agent.model === 'string' ? await modelProvider.getModel(agent.model) : agent.model };
  }

  /** Cold: the events that the SDK may have. Unsubscribing before their end fails the call, which the SDK may try again. */
  private step(given: ModelRequest, streams: boolean): Observable<StreamEvent> {
    return new Observable((subscriber) => {
      const run = runOf(this.#guards);
      const { turn } = run;
      const give: Give = (event) => subscriber.next(event);
      const typed = given.outputType !== 'text';
      const refuse = ({ message = '' }: Denial): StreamEvent[] => {
        const response = { id: '', usage: new Usage(), output: [messageWith(message, typed)] };
        const said = message && !typed ? [{ type: 'output_text_delta', delta: message } as const] : [];
        return [{ type: 'response_started' }, ...said, { type: 'response_done', response }];
      };
      return defer(() => this.start(run, given))
        .pipe(
          mergeMap((call) => (call.action === 'deny' ? refuse(call) : this.ask(turn, call, streams, give))),
          untilAborted(given.signal),
        )
        .subscribe(subscriber);
    });
  }

  private async start(run: AgentRun, request: ModelRequest): Promise<Denial | Ready> {
    const { guards, turn } = run;
    for (const { name } of request.tools)
      if (!this.known.has(name)) reportTool(guards, turn, name, 'was loaded by a tool search');
    if (request.conversationId ?? request.previousResponseId)
      turn.reportGap('The provider keeps the history', { points: ['before_model_call', ...OUTBOUND_POINTS] });
    const { model, agent } = await this.chosen(run);
    const name = (typeof agent.model === 'string' && agent.model) || undefined;

    const input = new Input(request, guards.transfers);
    const { content, systemPrompt, messages } = input.conversation;
    if (!run.modelAsked && !run.entry.first && (await maskedInput(turn, content)) !== content) turn.warn(RAW_IN_RUN);
    // After a denial, the call is denied too.
    await run.admit(input.conversation);
    run.modelAsked = true;
    await takeRejections(guards, turn, messages);
    const { modelProviderId: provider = 'openai', modelId = name } = guards.ctx;
    const call = await turn.modelCall({
      provider,
      model: modelId,
      systemPrompt,
      messages,
      tools: request.tools.map(specOf),
    });
    if (call.action === 'deny') return call;
    const sent = input.requestWith(call.request);
    return { ...call, model, sent: asUnwrapped(turn, agent, { ...sent, input: withThoughts(turn, sent.input) }) };
  }

  /** Emits the answer's end. What comes before it goes to `give`. */
  private ask(turn: GuardedTurn, call: Ready, streams: boolean, give: Give): Observable<StreamEvent> {
    const { sent, model } = call;
    const answer = new Answer(
      turn,
      { seller: sellerOf(this.#guards.ctx, 'openai'), model: call.request.model },
      streams,
    );
    const typed = sent.outputType !== 'text';
    const events$: Observable<StreamEvent> = streams
      ? defer(() => model.getStreamedResponse(sent))
      : defer(() => model.getResponse(sent)).pipe(
          map(({ responseId: id = '', ...response }) => ({
            type: 'response_done',
            response: { id, ...response } as Response,
          })),
        );
    const read = (event: StreamEvent): readonly Chunk[] => {
      if (event.type === 'response_started') give(withholds(turn) ? { type: event.type } : event);
      else if (event.type === 'model' && !withholds(turn)) give(event);
      return answer.read(event);
    };
    const shown$ = events$.pipe(
      flatEach(read),
      flatEach(call.read),
      tap({ complete: () => void call.end() }),
      tap({
        error: (error: unknown) => call.fail(error),
        unsubscribe: () => call.fail(sent.signal?.reason ?? new Error('The SDK gave up the call')),
      }),
      turn.text({ whole: !streams, json: typed && turn.hasHandlers(...OUTBOUND_POINTS) }),
    );
    const show = (delta: string): void => {
      answer.shown.add(delta);
      give({ type: 'output_text_delta', delta, itemId: answer.itemId });
    };
    const end = (citations: readonly Fields[]): StreamEvent => {
      const response = answer.guarded(typed, citations);
      if (response.output.every(({ type }) => CLOSING.has(type))) forgetThoughts(turn, sent.input);
      return { type: 'response_done', response };
    };
    return concat(
      shown$.pipe(tap(show), ignoreElements()),
      defer(() => guardedCitations(turn, answer.citations)).pipe(map(end)),
    );
  }
}
