import {
  Usage,
  type Agent,
  type AgentInputItem,
  type AgentOutputType,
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
import type { HostTurn } from '../host-turn.js';
import { flatEach, streamOf } from '../streams.js';
import { Answer, callsIn, forgetThoughts, messageWith, withThoughts, type Response } from './answer.js';
import { reportTool, type AgentGuards } from './context.js';
import { Input } from './conversation.js';
import { takeRejections } from './guarded-tool.js';
import { STOPPED, type Run } from './run.js';

type StoredPrompt = ModelRequest['prompt'];
type Request = ModelRequest & { readonly input: AgentInputItem[] };
type Ready = StartedCall & { readonly sent: Request };
type Give = (event: StreamEvent) => void;

const specOf = (tool: SerializedTool): ToolSpec =>
  tool.type === 'function'
    ? { name: tool.name, description: tool.description, parameters: { ...tool.parameters } }
    : { name: tool.name, description: '', parameters: {} };

/** After any other item, such as a call to a shell, the SDK has work to do and calls the model again. */
const CLOSING = new Set([undefined, 'message', 'reasoning', 'hosted_tool_call', 'compaction']);

export class GuardedModel implements Model {
  /** The names of the tools that have come from the agent. Any other is one that the SDK has added. */
  readonly known = new Set<string>();
  /** Of all that an agent gives for one request, only its prompt reaches the model as the very object. So it names the run. */
  private readonly prompts = new WeakMap<object, { readonly run: Run; readonly prompt: StoredPrompt }>();
  private model?: Model;

  constructor(
    private readonly guards: AgentGuards,
    private readonly agent: Agent<unknown, AgentOutputType>,
  ) {
    if (typeof agent.model !== 'string') this.model = agent.model;
    else if (!guards.ctx.modelProvider) {
      // To guess the default provider could send a conversation to one that the app's Runner does not use.
      throw new TypeError(
        `The agent ${agent.name} has no model object, and a Runner's provider is out of the guards' reach. Give the ctx modelProvider: new OpenAIProvider(), or the one that you use`,
      );
    }
  }

  promptFor(run: Run, prompt: StoredPrompt): StoredPrompt {
    const mark = { promptId: '', ...prompt };
    this.prompts.set(mark, { run, prompt });
    return mark;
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
    return this.model?.getRetryAdvice?.(failure);
  }

  /** Cold: the events that the SDK may have. Unsubscribing before their end aborts the turn. */
  private step(given: ModelRequest, streams: boolean): Observable<StreamEvent> {
    return new Observable((subscriber) => {
      const { run, prompt } = (given.prompt && this.prompts.get(given.prompt)) ?? {};
      if (!run) throw new TypeError(`This model works only in the guarded agent ${this.agent.name}`);
      const { turn } = run;
      turn.goOn(given.signal);
      const give: Give = (event) => subscriber.next(event);
      const typed = given.outputType !== 'text';
      const refuse = ({ message = '' }: Denial): StreamEvent[] => {
        turn.end();
        const response = { id: '', usage: new Usage(), output: [messageWith(message, typed)] };
        const said = message && !typed ? [{ type: 'output_text_delta', delta: message } as const] : [];
        return [{ type: 'response_started' }, ...said, { type: 'response_done', response }];
      };
      return defer(() => this.start(run, turn.guard, { ...given, prompt }))
        .pipe(
          mergeMap((call) => (call.action === 'deny' ? refuse(call) : this.ask(turn, call, streams, give))),
          tap({
            error: (error: unknown) => turn.failed(error, Boolean(given.modelSettings.retry?.maxRetries)),
            unsubscribe: () => turn.abort(),
          }),
        )
        .subscribe(subscriber);
    });
  }

  private async start(run: Run, turn: GuardedTurn, request: ModelRequest): Promise<Denial | Ready> {
    const { guards, agent, known } = this;
    for (const { name } of request.tools)
      if (!known.has(name)) reportTool(guards, turn, name, 'was loaded by a tool search');
    if (request.conversationId ?? request.previousResponseId)
      turn.reportGap('The provider keeps the history', { points: ['before_model_call', ...OUTBOUND_POINTS] });
    const name = typeof agent.model === 'string' ? agent.model : undefined;
    this.model ??= await guards.ctx.modelProvider?.getModel(name);

    const input = new Input(request, guards.transfers);
    const { systemPrompt, messages } = input.conversation;
    // After a denial, the call is denied too.
    await turn.admit((run.prompt = input.conversation));
    await takeRejections(guards, turn, messages);
    const { modelProviderId: provider = 'openai', modelId: model = name || undefined } = guards.ctx;
    const call = await turn.modelCall({ provider, model, systemPrompt, messages, tools: request.tools.map(specOf) });
    if (call.action === 'deny') return call;
    const sent = input.requestWith(call.request);
    return { ...call, sent: this.asUnwrapped(turn, { ...sent, input: withThoughts(turn, sent.input) }) };
  }

  /** The SDK gives default settings only to a model that it knows by name. Its spans would hold the raw answer. */
  private asUnwrapped(turn: GuardedTurn, request: Request): Request {
    const { agent } = this;
    const promptChooses = agent.model === '' && request.prompt !== undefined;
    const { reasoning, text } = promptChooses ? {} : agent.modelSettings;
    return {
      ...request,
      modelSettings: { ...(reasoning && { reasoning }), ...(text && { text }), ...request.modelSettings },
      overridePromptModel: agent.model !== '',
      tracing: request.tracing && withholds(turn) ? 'enabled_without_data' : request.tracing,
      signal: turn.ctx.signal,
    };
  }

  /** Emits the answer's end. What comes before it goes to `give`. */
  private ask(hosted: HostTurn, call: Ready, streams: boolean, give: Give): Observable<StreamEvent> {
    const { guard: turn } = hosted;
    const { sent } = call;
    const model = this.model as Model;
    const answer = new Answer(
      turn,
      { seller: sellerOf(this.guards.ctx, 'openai'), model: call.request.model },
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
      tap({ error: (error: unknown) => call.fail(error) }),
      turn.text({ whole: !streams, json: typed && turn.hasHandlers(...OUTBOUND_POINTS) }),
    );
    const show = (delta: string): void => {
      answer.shown.add(delta);
      give({ type: 'output_text_delta', delta, itemId: answer.itemId });
    };
    const end = (citations: readonly Fields[]): StreamEvent => {
      const response = answer.guarded(typed, citations);
      const closes = response.output.every(({ type }) => CLOSING.has(type));
      if (closes) forgetThoughts(turn, sent.input);
      const ids = callsIn(response.output).flatMap(({ name, callId }) => (this.known.has(name) ? callId : []));
      // The SDK may yet refuse a reply, by its output guardrails or its type. If it does not, it says `agent_end`.
      if (closes && (turn.outcome.status !== 'replied' || response.output.at(-1)?.type !== 'message')) hosted.end();
      else hosted.wait(ids, STOPPED);
      return { type: 'response_done', response };
    };
    return concat(
      shown$.pipe(tap(show), ignoreElements()),
      defer(() => guardedCitations(turn, answer.citations)).pipe(map(end)),
    );
  }
}
