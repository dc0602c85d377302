import type { CallbackManagerForLLMRun } from '@langchain/core/callbacks/manager';
import type { BaseLanguageModelInput } from '@langchain/core/language_models/base';
import {
  BaseChatModel,
  type BaseChatModelCallOptions,
  type BindToolsInput,
  type LangSmithParams,
} from '@langchain/core/language_models/chat_models';
import { AIMessageChunk, type BaseMessage } from '@langchain/core/messages';
import { ChatGenerationChunk, type ChatResult } from '@langchain/core/outputs';
import { Runnable, RunnableBinding } from '@langchain/core/runnables';
import { toJsonSchema } from '@langchain/core/utils/json_schema';
import type { ModelRequest } from 'langchain';
import { from, lastValueFrom, Observable, of, reduce, tap, type ObservableInput } from 'rxjs';
import { shared } from '../../async/shared.js';
import { OUTBOUND_POINTS, type GuardedTurn, type StartedCall } from '../../guard/index.js';
import type { ToolSpec } from '../../messages/tool.js';
import { fieldsOf } from '../../messages/json.js';
import { RUNS_ELSEWHERE, sellerOf, withholds } from '../context.js';
import type { Conversation } from '../conversation.js';
import { withRequest } from '../request.js';
import type { Run } from '../run.js';
import { aborted, streamOf, untilAborted } from '../streams.js';
import { Answer, FILTERED, haveSameCalls, textIn, withOriginals } from './answer.js';
import { conversationOf, promptOf, writer } from './messages.js';
import { reportOwnCallbacks, untraced } from './muted.js';

type Options = BaseChatModelCallOptions;
/** Cold: an answer as LangChain may have it. */
type Told = (streams: boolean) => Observable<AIMessageChunk>;
type Bound = Runnable<BaseLanguageModelInput, AIMessageChunk>;

/** One call that LangChain is about to make. */
export interface Step {
  readonly run: Run;
  /** As the agent has it, and the chat model inside that. */
  readonly given: object;
  readonly model: BaseChatModel;
  readonly tools: ModelRequest['tools'];
}

/** A provider's own tool may have only a type, or only a key. */
function nameOf(tool: object): string {
  const { name, type, function: inner } = fieldsOf(tool);
  return [name, fieldsOf(inner).name, type, ...Object.keys(tool)].find((one) => typeof one === 'string') ?? '';
}

/** Made once, since writing a JSON Schema is slow. */
const specOf = shared((tool: object): ToolSpec => {
  const { description, schema } = fieldsOf(tool);
  const parameters = schema ? { ...toJsonSchema(schema) } : {};
  return { name: nameOf(tool), description: typeof description === 'string' ? description : '', parameters };
});

const wholeOf = (chunks$: Observable<AIMessageChunk>): Promise<AIMessageChunk> =>
  lastValueFrom(chunks$.pipe(reduce((all, chunk) => all.concat(chunk))));

/** Stands in for the agent's model in one call. LangChain's callbacks hear this one, and so only what it lets through. */
export class GuardedModel extends BaseChatModel {
  private offered: readonly BindToolsInput[] = [];
  private settings: Partial<Options> = {};
  /** Set before LangChain asks for it. */
  private answer$!: Told;

  constructor(private readonly step: Step) {
    super({});
    this.disableStreaming = step.model.disableStreaming;
  }

  _llmType(): string {
    return 'turnstream';
  }

  /** By this LangChain chooses how to ask for typed output. */
  override get profile(): BaseChatModel['profile'] {
    return this.step.model.profile;
  }

  override getLsParams(options: this['ParsedCallOptions']): LangSmithParams {
    return this.step.model.getLsParams(options);
  }

  override bindTools(tools: BindToolsInput[], settings: Partial<Options> = {}): this {
    this.offered = tools;
    this.settings = settings;
    return this;
  }

  override async invoke(input: BaseLanguageModelInput, options: Partial<Options> = {}): Promise<AIMessageChunk> {
    // Only here do we get the agent's own signal, which is not the run's.
    const aborting = aborted(options.signal).subscribe((reason) => this.step.run.turn.abort(reason));
    const messages = BaseChatModel._convertInputToPromptValue(input).toChatMessages();
    return this.ask(messages, options).finally(() => aborting.unsubscribe());
  }

  override async *_streamResponseChunks(
    _: BaseMessage[],
    { signal }: Options,
    run?: CallbackManagerForLLMRun,
  ): AsyncGenerator<ChatGenerationChunk> {
    let [text, last]: [string, ChatGenerationChunk?] = [''];
    for await (const message of streamOf(this.answer$(true).pipe(untilAborted(signal)))) {
      text += last?.text ?? '';
      last = new ChatGenerationChunk({ message, text: textIn(message) });
      if (run) await run.handleLLMNewToken(last.text, undefined, undefined, undefined, undefined, { chunk: last });
      else yield last;
    }
    // With a `run`, LangChain only joins what is yielded, which is slow. Each chunk but the last is just text.
    if (run && last) yield new ChatGenerationChunk({ message: new AIMessageChunk(text), text }).concat(last);
  }

  async _generate(): Promise<ChatResult> {
    const message = await wholeOf(this.answer$(false));
    return { generations: [{ message, text: message.text }] };
  }

  private async ask(messages: BaseMessage[], options: Partial<Options>): Promise<AIMessageChunk> {
    const { run, model } = this.step;
    const { turn: guard } = run;
    const prompt = promptOf(messages);
    // After a denial, the call is denied too.
    if (!run.modelAsked || prompt.content !== run.prompt?.content) await run.admit(prompt);
    run.modelAsked = true;
    const whole = withOriginals(guard, messages);
    const own = whole.every((message, at) => message === messages[at]) ? prompt : conversationOf(whole);
    const call = await this.start(guard, own);
    const tell = (answer$: Told): Promise<AIMessageChunk> => {
      this.answer$ = answer$;
      return super.invoke(messages, { runName: model.getName(), ...options });
    };
    if (call.action === 'deny') {
      const response_metadata = { ...FILTERED, turnstream_code: call.code };
      return tell(() => of(new AIMessageChunk({ content: call.message ?? '', response_metadata })));
    }
    try {
      const [bound, sent] = [this.bound(guard), withRequest(writer, whole, own, call.request)];
      if (!withholds(guard)) return await this.checked(guard, call, await bound.invoke(sent, options));
      const quiet = { ...options, callbacks: [] };
      return await tell((streams) => {
        const answer = this.answerTo(guard, call, !streams);
        // Not `stream`, which starts its run where tracing is on again.
        const start = (): ObservableInput<AIMessageChunk> =>
          streams ? bound._streamIterator(sent, quiet) : bound.invoke(sent, quiet);
        const pieces$ = new Observable<AIMessageChunk>((subscriber) =>
          untraced(() => from(start()).subscribe(subscriber)),
        );
        return answer.guarded(pieces$).pipe(tap({ complete: () => answer.keepOriginal(messages) }));
      });
    } catch (error) {
      call.fail(error);
      throw error;
    }
  }

  private start(guard: GuardedTurn, { systemPrompt, messages }: Conversation): ReturnType<GuardedTurn['modelCall']> {
    const { given, model, tools } = this.step;
    for (const toolName of tools.filter((tool) => !Runnable.isRunnable(tool)).map(nameOf))
      if (guard.offers(toolName)) guard.reportGap(`The tool ${toolName} ${RUNS_ELSEWHERE}`, { toolName });
    for (const maker of [model, fieldsOf(fieldsOf(given).config)])
      reportOwnCallbacks(guard, 'The model', maker, OUTBOUND_POINTS);
    const { ls_provider: provider, ls_model_name: name } = model.getLsParams({});
    return guard.modelCall({ provider, model: name, systemPrompt, messages, tools: tools.map(specOf) });
  }

  /** For the real model's message, which LangChain's callbacks could be left to hear. */
  private async checked(guard: GuardedTurn, call: StartedCall, message: AIMessageChunk): Promise<AIMessageChunk> {
    const guarded = await wholeOf(this.answerTo(guard, call, true, message.id).guarded(of(message)));
    // A guard may have come meanwhile, and LangChain would run a call whose JSON it has completed by itself.
    return withholds(guard) || !haveSameCalls(message, guarded) ? guarded : message;
  }

  /** LangChain adds tools of its own for typed output. */
  private isOutput(toolName: string): boolean {
    const named = (tool: object): boolean => nameOf(tool) === toolName;
    return this.offered.some(named) && !this.step.tools.some(named);
  }

  private answerTo(guard: GuardedTurn, call: StartedCall, whole: boolean, id?: string): Answer {
    const { provider, model } = call.request;
    const sale = { seller: sellerOf(this.step.run.guards.ctx, provider), model };
    const json = 'response_format' in this.settings;
    return new Answer(guard, call, { sale, whole, json, isOutput: (name) => this.isOutput(name) }, id);
  }

  /** The real model, with the tools that the prompt points left on offer. */
  private bound(guard: GuardedTurn): Bound {
    const { given, model } = this.step;
    const tools = this.offered.filter((tool) => this.isOutput(nameOf(tool)) || guard.offers(nameOf(tool)));
    const { tool_choice: choice } = this.settings;
    const gone = tools.length === 0 || (typeof choice === 'object' && !guard.offers(nameOf(choice)));
    const bound = model.bindTools?.(tools, { ...this.settings, ...(gone && { tool_choice: undefined }) }) as Bound;
    return RunnableBinding.isRunnableBinding(given) ? bound.withConfig(given.config) : bound;
  }
}

/** The chat model behind a name such as `openai:gpt-5`, or behind `withConfig`. */
export async function chatModelIn(given: object): Promise<BaseChatModel> {
  const inner: object = RunnableBinding.isRunnableBinding(given) ? given.bound : given;
  const model = (await (inner as { _getModelInstance?: () => Promise<object> })._getModelInstance?.()) ?? inner;
  if ('bindTools' in model && 'getLsParams' in model) return model as BaseChatModel;
  throw new TypeError(
    `guardMiddleware needs a chat model that has bindTools, and was given a ${model.constructor.name}`,
  );
}
