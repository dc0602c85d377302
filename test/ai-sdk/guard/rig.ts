import * as six from 'ai';
import * as seven from 'ai-7';
import { MockLanguageModelV4 } from 'ai-7/test';
import { MockLanguageModelV3 } from 'ai/test';
import { createHooks } from 'turnstream';
import { guardActivity, guardModel, guardTools } from 'turnstream/ai-sdk';
import { onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { recordingLogger } from '../../support/logger.js';

export const CARD = '4111 1111 1111 1111';

export const VERSIONS = [
  { version: 6, sdk: six as any, Mock: MockLanguageModelV3 },
  { version: 7, sdk: seven as any, Mock: MockLanguageModelV4 },
];

export const WAYS = VERSIONS.flatMap((version) =>
  ['streamText', 'generateText', 'ToolLoopAgent.stream', 'ToolLoopAgent.generate'].map((way) => ({
    ...version,
    way,
    streams: way.includes('stream'),
  })),
);
/** A `ToolLoopAgent` only calls one of these. */
export const FUNCTIONS = WAYS.filter(({ way }) => way.endsWith('Text'));
/** Each version and each function once, for what does not depend on how the two combine. */
export const PAIR = FUNCTIONS.filter(({ version, streams }) => streams === (version === 6));
export const STREAMS = WAYS.filter(({ way }) => way === 'streamText');

export const usage = {
  inputTokens: { total: 10, noCache: 10, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 5, text: 5, reasoning: 0 },
};
export const finish = (unified = 'stop') => ({ type: 'finish', finishReason: { unified, raw: unified }, usage });

export const call = (input: unknown = { cents: 500 }, toolName = 'refund', toolCallId = 'c1') => ({
  type: 'tool-call',
  toolCallId,
  toolName,
  input: JSON.stringify(input),
});

/** Text comes three characters at a time. */
function partsOf(block, at: number) {
  if (block.type !== 'text' && block.type !== 'reasoning') return [block];
  const { type, text, ...rest } = block;
  const id = `b${at}`;
  const deltas = text.match(/[^]{1,3}/g).map((delta) => ({ type: `${type}-delta`, id, delta }));
  return [{ type: `${type}-start`, id }, ...deltas, { ...rest, type: `${type}-end`, id }];
}

/** An answer is a text, a block, a list of those, an error to throw, or a function that gives the whole result. */
function modelOf({ Mock }, script) {
  let at = 0;
  const answer = (shape) => async (options) => {
    const step = typeof script === 'function' ? script(options) : script[at++];
    if (step instanceof Error) throw step;
    if (typeof step === 'function') return step(options);
    const content = [step].flat().map((block) => (typeof block === 'string' ? { type: 'text', text: block } : block));
    const calls = content.some(({ type, providerExecuted }) => type === 'tool-call' && !providerExecuted);
    return shape(content, finish(calls ? 'tool-calls' : 'stop'));
  };
  return new Mock({
    doGenerate: answer((content, { finishReason }) => ({
      content,
      finishReason,
      usage,
      warnings: [],
      response: { body: content },
    })),
    doStream: answer((content, end) => ({ stream: (ReadableStream as any).from([...content.flatMap(partsOf), end]) })),
  });
}

/** An answer that the test writes part by part. */
export function byHand() {
  const cancel = vi.fn();
  let controller: ReadableStreamDefaultController;
  const stream = new ReadableStream({ start: (own) => void (controller = own), cancel });
  controller.enqueue({ type: 'text-start', id: 't' });
  const end = (...parts) => (parts.forEach((part) => controller.enqueue(part)), controller.close());
  return {
    cancel,
    answer: () => ({ stream }),
    write: (delta: string) => controller.enqueue({ type: 'text-delta', id: 't', delta }),
    end: (last: object = finish()) => end({ type: 'text-end', id: 't' }, last),
  };
}

/** Calls the SDK in one of its ways. `parts` fills as a stream is read. */
async function ask({ sdk, way, streams }, { prompt, messages, abortSignal, ...settings }, parts: any[]) {
  const input = { ...(messages ? { messages } : { prompt }), abortSignal };
  const [name, method] = way.split('.');
  const result = await (method
    ? new sdk[name](settings)[method](input)
    : sdk[name]({ ...settings, ...input, onError: () => undefined }));
  if (streams) for await (const part of result.fullStream) parts.push(part);
  const failure = parts.find(({ type }) => type === 'error' || type === 'abort');
  if (failure) throw failure.error ?? new Error('The stream was aborted');
  const steps = await result.steps;
  return {
    result,
    steps,
    text: await result.text,
    finishReason: await result.finishReason,
    content: steps.flatMap(({ content }) => content),
    messages: (await result.responseMessages) ?? (await result.response).messages,
    /** All that the app was given. */
    everything: JSON.stringify([parts, steps]),
  };
}

/** An app on the real SDK with one tool, `refund`, behind the guards. */
export function app(way, script, { plugins = [], ctx = {}, refund = {}, ...given }: any = {}) {
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  for (const plugin of plugins) hooks.use(plugin);
  const activity = guardActivity(hooks);
  onTestFinished(() => activity.flush());
  const events = [];
  activity.events$.subscribe((event) => events.push(event));
  const execute = vi.fn(({ cents }) => ({ refunded: cents }));
  const tools = {
    refund: way.sdk.tool({ inputSchema: z.object({ cents: z.int() }), execute, ...refund }),
    ...given.tools,
  };
  const model = given.model ?? modelOf(way, script);
  const parts = [];
  const requests = () => (way.streams ? model.doStreamCalls : model.doGenerateCalls);
  return {
    ...{ hooks, logger, activity, execute, tools, model, parts, requests },
    /** Guards anew each time, as a route does. */
    run({ ctx: own = { sessionKey: 's', ...ctx }, ...options }: any = {}) {
      parts.length = 0;
      const guarded = { model: guardModel(hooks, model, own), tools: guardTools(hooks, tools, own) };
      return ask(way, { ...guarded, prompt: 'Refund me', stopWhen: way.sdk.stepCountIs(5), ...options }, parts);
    },
    told: (type: string) => events.filter((event) => event.type === type),
    shown: () => parts.flatMap(({ type, text }) => (type === 'text-delta' ? text : [])).join(''),
    ran: () => execute.mock.calls.map(([input]) => input),
    /** The tool results in the model's latest request. */
    read: () =>
      requests()
        .at(-1)
        .prompt.flatMap(({ role, content }) => (role === 'tool' ? content.map(({ output }) => output) : [])),
    /** Registers a handler that keeps what it is given. */
    spy(point: string, answer?, options?) {
      const handler = vi.fn(typeof answer === 'function' ? answer : () => answer);
      hooks.on(point as never, handler as never, options);
      return handler;
    },
  };
}

export const eventsOf = (handler) => handler.mock.calls.map(([event]) => event);

/** The history that a client sends back with its answer to each approval request, through JSON. */
export function answering({ content, messages }, approved: boolean) {
  const answers = content
    .filter(({ type }) => type === 'tool-approval-request')
    .map(({ approvalId }) => ({ type: 'tool-approval-response', approvalId, approved }));
  const history = [{ role: 'user', content: 'Refund me' }, ...messages, { role: 'tool', content: answers }];
  return JSON.parse(JSON.stringify(history));
}
