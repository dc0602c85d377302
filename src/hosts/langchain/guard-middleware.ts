import { createMiddleware, type AgentMiddleware } from 'langchain';
import { OUTBOUND_POINTS } from '../../guard/index.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import { checkGuards, type GuardContext, type Guards } from '../context.js';
import { markFor, runOf, type RunSettings } from './graphs.js';
import { guardedCall } from './guarded-call.js';
import { chatModelIn, GuardedModel } from './guarded-model.js';
import { LAST } from './tool-run.js';

/** Whom a run is for. Without `approve`, a guard's question becomes an interrupt. */
export type MiddlewareContext = Omit<GuardContext, 'canApprove'>;

const HOST = { host: 'a LangChain agent' };
const COPIED = Symbol('guardMiddleware');

function check(hooks: Hooks, ctx: MiddlewareContext): void {
  if ('canApprove' in ctx)
    throw new TypeError('The ctx of guardMiddleware takes no canApprove: your app chooses who may answer an interrupt');
  checkGuards('guardMiddleware', { hooks, ctx, host: HOST });
}

/**
 * Puts an agent of LangChain's `createAgent` behind the hooks. It must be the last middleware. The session is the
 * `ctx`'s, or else the run's `thread_id`. For an agent that serves many people, give a function of the run's
 * `context`, `configurable` and `store`.
 *
 * - Under `redact`, the user's messages in a run's input, or in `updateState`, are masked before LangGraph has them.
 *   So give such an update the `context` and `configurable` of a run.
 * - `before_tool_result` gets a tool's artifact as `details`, and screens what the tool yields, writes, dispatches or
 *   interrupts with.
 * - A tool's error becomes a screened result, so `toolRetryMiddleware` is thrown nothing.
 * - Under an outbound handler, an answer's images and citations are left out. A `returnDirect` result passes those handlers too.
 * - After a veto, `response_metadata.turnstream_code` is the outcome's code. With `providerStrategy`, LangChain then throws.
 * - An interrupt takes a decision, or `{ decision, by, note }`. If the guards have a new question by then, a yes leads to another.
 * - A no always holds. Your app chooses who may answer.
 * - While a tool's output is screened, the runs that it starts are kept from the run's callbacks. An agent or a graph
 *   among them that has no such middleware is an error, unless the tool is listed in `unguarded`.
 *
 * @example
 * createAgent({ model, tools, middleware: [guardMiddleware(hooks)] });
 */
export function guardMiddleware<Own, Context = unknown>(
  given: Hooks<Own>,
  ctx: MiddlewareContext | ((run: RunSettings<Context>) => MiddlewareContext) = {},
): AgentMiddleware<undefined, undefined, unknown, readonly [], readonly []> {
  const hooks = given as unknown as Hooks;
  if (typeof ctx !== 'function') check(hooks, { ...ctx, sessionKey: ctx.sessionKey ?? 'a thread' });

  function guardsFor(settings: RunSettings): Guards {
    const own = typeof ctx === 'function' ? ctx(settings as RunSettings<Context>) : ctx;
    // LangGraph takes a number too.
    const thread: unknown = settings.configurable?.thread_id;
    const sessionKey = own.sessionKey ?? (typeof thread === 'number' ? String(thread) : thread);
    if (typeof sessionKey !== 'string' || !sessionKey)
      throw new TypeError(
        'guardMiddleware needs a session. Give the run { configurable: { thread_id } }, or the ctx a sessionKey',
      );
    const named = { ...own, sessionKey };
    if (own !== ctx) check(hooks, named);
    return { hooks, ctx: named, host: HOST };
  }

  const guarding = { hooks, guardsFor };
  const middleware: ReturnType<typeof guardMiddleware> = createMiddleware({
    name: 'turnstream',
    async wrapModelCall(request, handler) {
      const run = runOf(guarding);
      const { model: given, tools } = request;
      const model = new GuardedModel({ run, given, model: await chatModelIn(given), tools });
      // LangChain copies a request only to give it to another middleware, which could put another model in its place.
      const get = (): void =>
        run.turn.reportGap(LAST, { points: ['before_agent_run', 'before_model_call', ...OUTBOUND_POINTS] });
      return handler(Object.defineProperty({ ...request, model }, COPIED, { enumerable: true, get }));
    },
    wrapToolCall: (request, handler) => guardedCall(runOf(guarding), request, handler),
  });
  // `createAgent` reads this, and by then the app has loaded its LangChain.
  return Object.defineProperty(middleware, 'streamTransformers', { enumerable: true, get: () => [markFor(guarding)] });
}
