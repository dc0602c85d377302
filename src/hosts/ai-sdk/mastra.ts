// Mastra takes the AI SDK's models and tools, and runs tools in its own way. It gives `needsApproval` no call's id, and lets
// that overrule the app's `requireToolApproval`. So all is done in `execute`, which asks by suspending the call.
import { firstValueFrom, from } from 'rxjs';
import type { GuardedTurn, Memo, Screened } from '../../guard/index.js';
import { textOf, type ModelMessage, type Params } from '../../messages/messages.js';
import { resultFrom, tellsOfError, type Shape } from '../../messages/sdk-tool.js';
import { STAYS_INSIDE, staysInside } from '../../messages/tool.js';
import { fieldsOf, listOf, without, type Fields } from '../../messages/json.js';
import { digest } from '../../models/digest.js';
import { approverOf, open, SUBAGENT, type Guards } from '../context.js';
import { inputFrom, paramsOf, type Conversation } from '../conversation.js';
import { SpanningTurn } from './spanning-turn.js';
import { untilAborted } from '../streams.js';
import { Progress, textOfValue, valueLeft } from '../values.js';
import { latestText, textIn, type Message } from './conversation.js';
import { admitCall, goesToClient, judge, openAlone, takeConsent, type Placed } from './judging.js';
import { HOST, withModel } from './marks.js';
import type { StoredMessage } from './mastra-messages.js';
import { MASTRA_TOOL } from './mastra-tool.js';

type Write = (value: unknown) => Promise<void>;

interface Tool extends Shape {
  /** Mastra has not parsed its input yet. */
  readonly unparsed?: boolean;
}

/** What a tool that has suspended itself is resumed with. */
interface Resumption {
  readonly resumeData?: unknown;
  readonly suspendPayload?: unknown;
  readonly suspendedToolRunId?: string;
}

/** What an agent of Mastra's tells a tool. */
export interface Context {
  readonly runId?: string;
  readonly abortSignal?: AbortSignal;
  readonly writer?: { readonly write: Write; readonly custom: Write };
  readonly agent: Resumption & {
    readonly toolCallId: string;
    /** Only a network gives none. */
    readonly messages?: readonly Message[];
    readonly getMessages?: () => readonly StoredMessage[];
    readonly outputWriter?: Write;
    readonly suspend: (payload: unknown, options?: object) => Promise<unknown>;
  };
}

/** A call that is suspended. Mastra parses no input of a call that it resumes, so this has the parsed one. */
interface Held extends Resumption {
  /** The id that the guards know it by. */
  readonly toolCallId: string;
  readonly written: string;
  readonly params: Params;
  /** The tool has suspended itself, so the answer is for the tool and not for the guards. */
  readonly byTool?: boolean;
  /** A model wrote its turn's prompt, which nothing else tells a run that is resumed. */
  readonly delegated?: boolean;
}

/** A call's output, or what to suspend it with. */
interface Ran {
  readonly value?: unknown;
  readonly suspend?: Parameters<Context['agent']['suspend']>;
}

const HELD = 'mastra';
/** What a model adds to a call's arguments to resume it. */
const RESUMING = ['resumeData', 'suspendedToolCallId', 'suspendedToolRunId'];

export const MASTRA = { ...HOST, host: 'a Mastra agent' };
export const NO_NETWORK =
  'agent.network() cannot be guarded: it runs agents and workflows past the guards. Use stream() or generate(), which call them as tools';

const resumptionIn = ({ resumeData, suspendPayload, suspendedToolRunId }: Resumption): Resumption => ({
  resumeData,
  suspendPayload,
  suspendedToolRunId,
});

const resultOf = (value: unknown): ReturnType<typeof resultFrom> =>
  resultFrom({ type: tellsOfError(value) ? 'error-text' : 'text', value: textOfValue(value) });

export const isOfMastra = (options: unknown): options is Context => 'toolCallId' in fieldsOf(fieldsOf(options).agent);

/** Only the user's words, which are all that is needed to pass the gate and to know the model's next request. */
function conversationIn({ agent }: Context): Conversation {
  const all = agent.getMessages?.().map(({ role, content }) => ({ role, content: content.parts })) ?? agent.messages;
  if (!all) throw new TypeError(NO_NETWORK);
  const said = all.filter(({ role }) => role === 'user');
  const messages = said.map((one): ModelMessage => ({ role: 'user', content: textIn(one), timestamp: 0 }));
  return { systemPrompt: '', content: latestText(said), imagesCount: 0, history: messages.slice(0, -1), messages };
}

const callsIn = ({ agent }: Context): Fields[] =>
  (agent.getMessages?.() ?? [])
    .flatMap(({ content }) => listOf(content.parts))
    .map((part) => fieldsOf(fieldsOf(part).toolInvocation));

/** Mastra takes `resumeData` from a call's arguments before the client's, so a model could approve its own call. */
const mayBeAnswered = (own: readonly Fields[]): boolean =>
  own.length > 0 && own.every(({ args }) => !('resumeData' in fieldsOf(args)));

/** The digest of the tool and the arguments that the model wrote. */
const writtenIn = ({ toolName, args }: Fields = {}): string => digest([toolName, without(fieldsOf(args), ...RESUMING)]);

/**
 * Takes what was kept of a call that is resumed. Its id alone does not say which that is: some servers give every call the
 * same, and under `autoResumeSuspendedTools` the model makes the call again with a new one.
 */
function takeHeld(memo: Memo<Held>, toolCallId: string, written: string, calls: readonly Fields[]): Held | undefined {
  const suspended = calls.flatMap(({ toolCallId: id }) => (memo.get(String(id))?.byTool ? String(id) : []));
  const id = [toolCallId, ...suspended].find((one) => memo.get(one)?.written === written);
  if (id === undefined) return undefined;
  const held = memo.get(id);
  memo.set(id, undefined);
  return held;
}

/** The context for the real tool, whose ways out are screened. */
function contextFor(
  tool: Shape,
  { writer, ...given }: Context,
  suspend: Context['agent']['suspend'],
  progress: Progress,
): object {
  const { outputWriter } = given.agent;
  // A subagent writes its own stream, which its guards have seen.
  const screened = outputWriter && !(STAYS_INSIDE in tool) ? progress.screened(outputWriter) : outputWriter;
  const agent = { ...given.agent, suspend, outputWriter: screened };
  const writes = writer && {
    write: progress.screened((value) => writer.write(value)),
    custom: progress.screened((value) => writer.custom(value)),
  };
  const context = { ...given, agent, writer: writes && Object.assign(new WritableStream(writes), writes) };
  if (!(MASTRA_TOOL in tool)) return { ...context, ...agent };
  // Mastra's wrapper would parse the input a second time, unless it finds this. It copies none that is not enumerable.
  return Object.defineProperty(context, 'resumeData', { value: true });
}

/** The value itself if the guards left its text alone. A refusal or a failure is thrown, which Mastra tells the model. */
function valueIn({ result, status }: Screened, raw: unknown): unknown {
  const text = textOf(result);
  if (result.isError && !(status === 'error' && tellsOfError(raw))) throw new Error(text);
  return valueLeft(text, raw);
}

/** Runs a call that has been judged. What a tool suspends itself with is screened as its output is. */
async function run({ ctx }: Guards, { call, guard }: Placed, tool: Tool, input: unknown, given: Context): Promise<Ran> {
  let output: unknown;
  let shown: Screened | undefined;
  let suspension: { readonly payload: unknown; readonly options?: object } | undefined;
  const suspend = (payload: unknown, options?: object): Promise<undefined> =>
    Promise.resolve(void (suspension = { payload, options }));
  const progress = new Progress(guard, call);
  const execute = async (params: Params): Promise<unknown> => {
    const own = STAYS_INSIDE in tool ? guard.mask({ ...call, params }) : params;
    try {
      const value = tool.execute?.(inputFrom(own, input), contextFor(tool, given, suspend, progress));
      // Mastra shows no progress of a generator.
      if (Symbol.asyncIterator in Object(value)) for await (output of value as AsyncIterable<unknown>);
      else output = await value;
    } finally {
      await progress.sent;
    }
    const result = resultOf(suspension ? (output = suspension.payload) : output);
    if (suspension) shown = await guard.screenProgress(call, result);
    return result;
  };
  const screened = await guard.runTool(call, execute, {
    approve: approverOf(ctx),
    pauses: () => shown?.status === 'ok',
  });
  const value = valueIn(screened.status === 'deferred' ? (shown as Screened) : screened, output);
  if (!suspension) return { value };
  // The options may hold arguments to show.
  const { runId, ...options } = fieldsOf(suspension.options);
  return { suspend: [value, { ...guard.mask({ ...call, params: options }), runId }] };
}

async function guarded(
  guards: Guards,
  guard: GuardedTurn,
  toolName: string,
  tool: Tool,
  input: unknown,
  given: Context,
): Promise<Ran> {
  const { toolCallId, resumeData, suspendPayload } = given.agent;
  const memo = guard.memo<Held>(HELD);
  const calls = callsIn(given);
  const own = calls.filter((one) => one.toolCallId === toolCallId);
  const written = writtenIn(own.at(-1));
  const held = resumeData == null ? undefined : takeHeld(memo, toolCallId, written, calls);
  const mayAsk = mayBeAnswered(own);
  const { approved, reason } = fieldsOf(resumeData);
  // What was asked is lost with the state, if the `ctx` has no store. A no holds all the same, and a yes is asked anew.
  const answered = mayAsk && typeof approved === 'boolean' && (held ? !held.byTool : suspendPayload === undefined);
  const resumption = resumptionIn(answered && held ? held : given.agent);
  const params = held?.params ?? paramsOf(input);
  const about = { toolName, toolCallId: held?.toolCallId ?? toolCallId, params };
  const call = STAYS_INSIDE in tool ? staysInside(about) : about;
  const unparsed = tool.unparsed ?? (!held && resumeData != null && suspendPayload === undefined);
  const resumed = held !== undefined;
  const placed = { call, guard, unparsed, resumed, consented: resumed && answered && approved };
  const delegated = guard.ctx.trigger === SUBAGENT.trigger;
  const kept = { toolCallId: call.toolCallId, written, params, delegated };

  const no = { decision: 'deny', ...(typeof reason === 'string' && reason && { note: reason }) } as const;
  const verdict = await firstValueFrom(answered && !approved ? guard.answer(call, no) : judge(placed, tool, input));
  const [first] = verdict.action === 'ask' ? verdict.requests : [];
  if (first?.runId === guard.ctx.runId && mayAsk && goesToClient(guards, guard, verdict)) {
    const args = inputFrom(guard.mask({ ...call, params: first.params }), input);
    memo.set(toolCallId, { ...kept, ...resumption });
    await guard.defer(call);
    // With a `runId`, Mastra brings the answer here, and a no too.
    return { suspend: [{}, { requireToolApproval: { toolName, args }, runId: given.runId }] };
  }
  await firstValueFrom(takeConsent(guards, placed, verdict));
  const ran = await run(guards, placed, tool, input, { ...given, agent: { ...given.agent, ...resumption } });
  if (ran.suspend) memo.set(toolCallId, { ...kept, byTool: true });
  return ran;
}

/** One call of a guarded tool by an agent of Mastra's. */
export async function runOnMastra(
  guards: Guards,
  toolName: string,
  tool: Tool,
  input: unknown,
  given: Context,
): Promise<unknown> {
  const { agent, abortSignal } = given;
  const conversation = conversationIn(given);
  const claimed = SpanningTurn.claim(guards, agent.toolCallId, conversation.content);
  // In a run that was resumed, calls run before the model does, and not only the one that was asked about.
  const resumes = !claimed && (withModel.has(guards.hooks) || agent.resumeData != null);
  const held = resumes ? await open(guards).recall<Held>(HELD, agent.toolCallId) : undefined;
  const turn = resumes
    ? admitCall(guards, agent.toolCallId, conversation, abortSignal, held?.delegated ? SUBAGENT : {})
    : claimed;
  const guard = turn?.guard ?? openAlone(guards, toolName, abortSignal);
  const done = turn?.work(agent.toolCallId) ?? (() => void guard.end());
  let ran: Ran = {};
  try {
    // That reads the session's state, which knows what was asked.
    if (resumes && !turn?.admitted) await guard.admit(conversation);
    ran = await firstValueFrom(
      from(guarded(guards, guard, toolName, tool, input, given)).pipe(untilAborted(abortSignal)),
    );
  } finally {
    done(ran.suspend ? 'held' : 'settled');
  }
  return ran.suspend ? agent.suspend(...ran.suspend) : ran.value;
}
