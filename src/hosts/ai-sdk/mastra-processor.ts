// What Mastra shows only to an input processor: the user's message before it is stored, and the tools that it adds itself.
import type { LanguageModelV3Prompt } from '@ai-sdk/provider';
import { MODEL_POINTS, type GuardedTurn } from '../../guard/index.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import { fitsAny } from '../../hooks/names.js';
import { fieldsOf } from '../../messages/json.js';
import { staysInside } from '../../messages/tool.js';
import { checkGuards, isBehind, ONE_USER, open, type GuardContext, type Guards } from '../context.js';
import { parsedIfStable } from '../values.js';
import { marked, noteProcessed } from './authors.js';
import { runsGuarded } from './marks.js';
import { maskedMessages, type StoredMessage } from './mastra-messages.js';
import { askedInClear } from './mastra-tool.js';
import { MASTRA, NO_NETWORK, runOnMastra, type Context } from './mastra.js';

/** An input processor of Mastra's. */
export interface MastraProcessor {
  readonly id: 'turnstream';
  processInput<Message>(run: { messages: Message[]; agent?: object; requestContext?: object }): Promise<Message[]>;
}

/** What else Mastra calls on it. */
interface Processor extends MastraProcessor {
  processLLMRequest(request: {
    prompt: LanguageModelV3Prompt;
    messageList?: { get: { all: { db(): StoredMessage[] } } };
    agent?: Agent;
  }): { prompt: LanguageModelV3Prompt };
  getLoadedToolsForRequestContext(run: { tools: object }): object;
}

/** A remote subagent has none of these. */
interface Agent {
  /** It is a network's router. */
  readonly _agentNetworkAppend?: boolean;
  /** As it was given: one, a list of fallbacks, or a function. */
  readonly model?: unknown;
  getMastraInstance?(): unknown;
  listAgents?(run: { requestContext?: object }): Promise<Record<string, Agent>> | Record<string, Agent>;
  listConfiguredInputProcessors?(requestContext?: object): Promise<object[]>;
}

/** A tool as Mastra has built it for one run. */
interface Built {
  readonly providerOptions?: object;
  readonly needsApprovalFn?: unknown;
  readonly validateInput?: (input: unknown) => { readonly data?: unknown; readonly error?: Error };
  readonly execute?: (input: unknown, options: object) => unknown;
}

/** Mastra's names for the tools whose input only a model reads. Its memory must not be given the real values. */
const INSIDE = ['agent-*', 'updateWorkingMemory', 'setWorkingMemory'];

const hooksOf = new WeakMap<object, Hooks>();

/** Mastra asks a function for its model several times in a run, so once more does no harm. */
async function isGuarded(hooks: Hooks, model: unknown, run: object): Promise<boolean> {
  if (typeof model === 'function') return isGuarded(hooks, await (model as (run: object) => unknown)(run), run);
  if (!Array.isArray(model)) return isBehind(hooks, fieldsOf(model).doStream);
  return (await Promise.all(model.map((one) => isGuarded(hooks, fieldsOf(one).model, run)))).every(Boolean);
}

async function reportSubagents(
  { hooks, ctx }: Guards,
  guard: GuardedTurn,
  agent: Agent,
  requestContext?: object,
): Promise<void> {
  for (const [name, inner] of Object.entries((await agent.listAgents?.({ requestContext })) ?? {})) {
    const toolName = `agent-${name}`;
    if (fitsAny(toolName, ctx.unguarded ?? [])) continue;
    const processors = (await inner.listConfiguredInputProcessors?.(requestContext)) ?? [];
    const hasProcessor = processors.some((one) => hooksOf.get(one) === hooks);
    const run = { requestContext, mastra: inner.getMastraInstance?.() };
    if (hasProcessor && (await isGuarded(hooks, inner.model, run))) continue;
    const what = `The tool ${toolName} runs an agent that has no ${hasProcessor ? 'guardModel' : 'guardProcessor'}`;
    guard.reportGap(what, { toolName });
    guard.reportGap(what, { points: MODEL_POINTS });
  }
}

function guardBuilt(guards: Guards, name: string, built: Built): Built {
  const inputSchema = parsedIfStable((given) => {
    const { data: value = given, error } = built.validateInput?.(given) ?? {};
    return error ? { issues: [error] } : { value };
  });
  // Its span would hold the real arguments and the raw result.
  const run: Built['execute'] = (input, options) => built.execute?.(input, { ...options, skipToolSpan: true });
  const tool = { inputSchema, execute: run, unparsed: true };
  const execute = (input: unknown, agent: Context['agent'] & Pick<Context, 'abortSignal'>): Promise<unknown> => {
    // It is not told its run's id, and any will do for a question.
    const context = { agent, abortSignal: agent.abortSignal, runId: agent.toolCallId };
    return runOnMastra(guards, name, fitsAny(name, INSIDE) ? staysInside(tool) : tool, input, context);
  };
  const providerOptions = { ...built.providerOptions };
  runsGuarded.set(providerOptions, true);
  // Some of Mastra's marks are not enumerable.
  const copy: Built = Object.defineProperties({}, Object.getOwnPropertyDescriptors(built));
  return Object.assign(copy, {
    providerOptions,
    execute,
    needsApprovalFn: askedInClear(guards, name, built.needsApprovalFn),
  });
}

/**
 * Gives a Mastra agent's input processor, to go with `guardModel` and `guardTools` and the same `ctx`. Put it first, and
 * also in any list that a run or its resumption is given in place of the agent's.
 *
 * - Under `redact`, Memory and a suspended run store the user's message masked.
 * - It guards the tools that Mastra adds, for subagents, workflows, memory, workspaces and toolsets. Their calls have no span in
 *   Mastra's traces. A subagent and working memory are given placeholders, and not the real values.
 * - Any other request under that `ctx`, such as one for a title, is not the user's. Its turn is not trusted, and if it has
 *   no tools, its `trigger` is `side-call`.
 * - A signal, such as a notification or a goal's feedback, passes the gate as a message that is not trusted. A turn that
 *   one starts has the `trigger` `signal`.
 * - A subagent must have one too, and `guardModel` outermost around its model. What is listed in `unguarded` is left
 *   as it is.
 *
 * @example
 * new Agent({ ...rest, model: guardModel(hooks, model, ctx), inputProcessors: [guardProcessor(hooks, ctx)] });
 */
export function guardProcessor<Own>(hooks: Hooks<Own>, ctx: GuardContext = ONE_USER): MastraProcessor {
  const guards = { hooks: hooks as Hooks, ctx, host: MASTRA };
  checkGuards('guardProcessor', guards);
  const needsGuards = ([name, { execute, providerOptions = {} }]: [string, Built]): boolean =>
    execute !== undefined && !runsGuarded.has(providerOptions) && !fitsAny(name, ctx.unguarded ?? []);
  const processor: Processor = {
    id: 'turnstream',
    async processInput({ messages, agent = {}, requestContext }) {
      noteProcessed(guards);
      const guard = open(guards);
      await reportSubagents(guards, guard, agent, requestContext);
      return (await maskedMessages(guard, messages as StoredMessage[])) as typeof messages;
    },
    processLLMRequest({ prompt, messageList, agent }) {
      // Not in `processInput`, whose error Mastra replaces with one that says nothing.
      if (agent?._agentNetworkAppend) throw new TypeError(NO_NETWORK);
      return { prompt: marked(prompt, messageList?.get.all.db() ?? []) };
    },
    // Not `processInputStep`, which a resumed run passes by. Without this, `guardModel` refuses those tools.
    getLoadedToolsForRequestContext: ({ tools }) =>
      Object.fromEntries(
        Object.entries(tools as Record<string, Built>)
          .filter(needsGuards)
          .map(([name, built]) => [name, guardBuilt(guards, name, built)]),
      ),
  };
  hooksOf.set(processor, guards.hooks);
  return processor;
}
