import { firstValueFrom, map, type Observable, type OperatorFunction } from 'rxjs';
import { ONE_COPY } from '../errors/errors.js';
import type { ApprovalDecision } from '../hooks/results.js';
import type { AgentMessage } from '../messages/messages.js';
import type { SdkTool } from '../messages/sdk-tool.js';
import { staysInside } from '../messages/tool.js';
import type { KeyFilter, SessionPage, SessionQuery } from '../sessions/store.js';
import { answer, expireApprovals, pendingApprovals, type AnswerOptions } from './deferred.js';
import { ask, type Question, type Reply } from './ask.js';
import { flowOf } from './flow.js';
import { setupFrom, type AgentOptions } from './options.js';
import type { Compaction } from './run/compaction.js';
import type { DeferredApproval } from './approvals/deferred-call.js';
import { SPAWN } from './run/agents.js';
import { resetSession } from './run/reset.js';
import type { Setup } from './run/setup.js';
import type { Stage } from './turn/turn.js';
import { Admission } from './scheduling/admission.js';
import { chore } from './scheduling/chore.js';
import { Schedule } from './scheduling/schedule.js';
import { termsFrom, type SendOptions } from './scheduling/terms.js';
import { forget, historyOf, listSessions, type ForgetOptions, type HistoryOptions } from './sessions.js';
import { compose } from './stages/compose.js';
import { compactOnRequest } from './stages/slash-commands.js';
import { runSpawned } from './subagents/subagent.js';
import { spawnTool } from './subagents/spawn-tool.js';
import type { AgentEvent } from '../guard/turn/events.js';
import { parseInbound, type InboundMessage } from '../messages/inbound.js';
import type { Outcome } from '../guard/turn/outcome.js';

/**
 * A turn runs in the `AsyncLocalStorage` context of whoever sent it, however long it was queued. It does not wait for
 * Void handlers, except those of `before_compaction` and `before_reset`.
 *
 * Whatever has started fires its end point exactly once, even after a failure or an abort: `agent_end`,
 * `model_call_ended`, `after_tool_call` and `subagent_ended`. Their handlers get a new signal, which the abort does not
 * cancel.
 */
export interface Agent {
  /**
   * Runs one turn, after the session's earlier ones. Rejects only for a malformed argument, such as an unknown field.
   *
   * A handler or tool that starts a turn should pass `{ parent: ctx }`. The new turn then counts toward `limits.depth`,
   * can use its parent's slot, and is aborted with it. It is `rejected` in the session of a turn above it, since each
   * would wait for the other.
   *
   * With `output`, the JSON is parsed and serialised again before guards see it, so that an escape cannot hide text
   * from them. A sentence around it is dropped, and `"5"` is taken for a number, if there is only one reading. If a
   * guard's rewrite does not fit the schema, the turn fails at once.
   */
  send<Output = unknown>(message: InboundMessage, options?: SendOptions<Output>): Promise<Outcome<Output>>;
  // With this signature too, a wrapper of `send` need not be generic.
  send(message: InboundMessage, options?: SendOptions): Promise<Outcome>;
  /**
   * Cold: each subscription is a new turn, and unsubscribing aborts it. Emits the outcome if the turn replied, and
   * otherwise fails with a `TurnError`. Without a `sessionKey`, nothing is stored or delivered.
   *
   * @example
   * judge.ask('Which is best?', { output: z.object({ best: z.int() }) }).pipe(map(({ output }) => output.best));
   */
  ask<Output = undefined>(question: Question, options?: SendOptions<Output>): Observable<Reply<Output>>;
  /**
   * The same as one cold operator: messages in, and their turns' events out, without the raw ones. It completes when
   * its source and all those turns have. Unsubscribing aborts them.
   */
  readonly flow: OperatorFunction<InboundMessage, AgentEvent>;
  /** Hot: the events of every turn, the raw ones too. A subscriber that throws is logged. It completes on `close`. */
  readonly events$: Observable<AgentEvent>;
  /** Whether its store outlives the process, as all do but `memoryStore()`. */
  readonly durable: boolean;
  /**
   * Aborts the session's running turn and its subagents at any depth, but not queued turns. Says whether there was any.
   *
   * If a turn was stopped or failed before its reply, later requests have a remark in the reply's place, which tells
   * the model not to continue it unasked. The remark is not stored, and resuming the turn removes it.
   */
  abort(sessionKey: string): boolean;
  /**
   * The messages that the model is sent, unless an option asks for others.
   *
   * The `shown` history has each reply as it was delivered, after `before_message_write`, and notices too. It leaves
   * out thinking, tool calls and heartbeat prompts. It has commands, and messages that were claimed or blocked, only if
   * a chat page sent them. Of what release 0.1.0 stored, it lacks the replies and has the heartbeat prompts.
   */
  history(sessionKey: string, options?: HistoryOptions): Promise<readonly AgentMessage[]>;
  /** The stored sessions, a page at a time. */
  sessions(query?: SessionQuery): Promise<SessionPage>;
  /**
   * Aborts the session's running turn, and after its queued ones deletes it: the transcript, its archives, its deferred
   * approvals, its subagents' sessions, and its text in the gateway and in the files of `eraseOnForget`. Gives the keys
   * of the sessions that it deleted. The transcript goes last, so a call that fails can be repeated.
   *
   * Under a gateway its isolated runs go with it, and the key of an isolated run deletes only that run. A request that
   * waits for a deleted job is told `aborted`.
   */
  forget(sessionKey: string, options?: ForgetOptions): Promise<readonly string[]>;
  /** The deferred approvals that are pending in a session, in those whose key has a `prefix`, or in all. Oldest first. */
  approvals(whose?: string | KeyFilter): Promise<readonly DeferredApproval[]>;
  /**
   * Answers a deferred approval. That starts a turn, in which the tool runs if it may, and the model replies to whoever
   * asked. The turn queues in the session, so a handler or command of that session must not await it.
   *
   * It has the first turn's sender, route, metadata, agent and narrowed tools, but not its `locals`, so give those
   * again. It passes the prompt points and the gate with a short note as its prompt, and handlers get `ctx.approval`.
   * The guards judge the stored arguments, which the schema does not parse again. A request is a new one if it has
   * another `pluginId`, or comes from a final guard with another `title`. The call is stored again, under a new id.
   *
   * - While another request for the call waits, the outcome is `blocked` as `awaiting_approval`. A denial withdraws the
   *   others.
   * - A consent is used up only when the tool starts or a guard refuses it. If the gate stops the turn, or this agent
   *   lacks the tool, it is still in `outcome.approvals`. A denial holds.
   * - An answer that is repeated, late or after a reset is `rejected` as `not_pending`. One that is not among the
   *   `allowedDecisions` is `rejected` as `not_on_offer`, and the request stays pending.
   *
   * To resume such a turn that failed, `send` the request's `message` with that turn's `runId` and `job.answer`.
   *
   * @example
   * const [request] = await agent.approvals('ada');
   * await agent.answer('ada', request.id, 'allow-once');
   */
  answer(sessionKey: string, id: string, decision: ApprovalDecision, options?: AnswerOptions): Promise<Outcome>;
  /** Erases the deferred calls whose time is up, which otherwise waits for their session's next turn. Gives their number. */
  expireApprovals(): Promise<number>;
  /**
   * Summarises the older history, after the session's queued turns. Its reason is `request`. A turn also compacts
   * before a model call if the context is nearly full (`auto`), and once per step after an overflow (`overflow`).
   *
   * - The size is the model's latest reported usage, plus an estimate of what came after: four ASCII characters, or one
   *   other, to a token. With no usage only the messages count, so leave room for the system prompt and the tools.
   * - The newest messages stay, up to a third of the history and a quarter of the window. A call is never parted from
   *   its result. A history too large for one request is summarised in parts.
   * - One huge tool result causes no compaction. It is cut in the request, and stays whole in the store.
   * - The summary comes from the model that `before_model_resolve` chooses, and passes `before_message_write`.
   * - One that fails, or is cut short, vetoed or aborted, changes nothing. After a failed `auto` one, the turn goes on.
   */
  compact(sessionKey: string): Promise<Compaction>;
  /**
   * Archives the transcript and starts a new session, after the session's queued turns. It waits for `before_reset`,
   * where `ctx.notify(text)` sends the sender a notice. Then `session_end` fires, and `session_start` with the old
   * `sessionId` as `resumedFrom`.
   */
  reset(sessionKey: string): Promise<void>;
  /** How much is going on now. `sessions` counts those with a running or queued turn. */
  load(): {
    readonly running: number;
    readonly queued: number;
    readonly sessions: number;
    readonly voidHandlers: number;
  };
  /**
   * Refuses new turns, and waits for those accepted and for all handlers. Under `catchErrors: false` it rejects with
   * the failures of Void handlers, which no turn waits for.
   */
  close(): Promise<void>;
}

/** What runs an agent's turns, and the pipe that each goes through. */
export function assemble(
  setup: Setup,
  turn: AgentOptions['turn'],
): { readonly schedule: Schedule; readonly pipe: Stage } {
  const schedule = new Schedule(setup);
  const pipe = compose(setup, turn);
  for (const profile of setup.subagents ? setup.profiles.values() : []) {
    profile.tools.set(SPAWN, staysInside(spawnTool(schedule, pipe, profile)));
  }
  return { schedule, pipe };
}

/** By `events$`, which a wrapper of an agent passes on. */
const schedules = new WeakMap<object, Schedule>();

export function scheduleOf({ events$ }: Pick<Agent, 'events$'>): Schedule {
  const schedule = schedules.get(events$);
  if (!schedule) throw new TypeError(`agent must be what createAgent() returned. ${ONE_COPY}`);
  return schedule;
}

/**
 * Makes an agent: a model and tools, behind hooks.
 *
 * @example
 * const agent = createAgent({ hooks, model, deliver: ({ content }) => console.log(content) });
 * await agent.send({ sessionKey: 'ada', content: 'Hello' });
 */
export function createAgent<Arguments, Others = Record<string, Record<string, unknown>>>(
  options: AgentOptions<Arguments, Others, SdkTool>,
): Agent {
  const setup = setupFrom(options as AgentOptions);
  const { events, ongoing, registry } = setup;
  const { schedule, pipe } = assemble(setup, options.turn);
  schedules.set(events.stream, schedule);
  const toolNames = [...setup.profiles.values()].flatMap(({ tools }) => [...tools.keys()]);
  registry.noteTools(toolNames);
  if (setup.store.shared) registry.states.checkSharing();
  // A plugin's tools are known only in a turn, where a call that its guard misses is refused.
  const [missed] = registry.toolSources.size === 0 ? registry.missed(toolNames) : [];
  if (missed)
    throw new TypeError(
      `${missed.message}. If another agent has that tool, make that one first, or give the handler ifUnfired: 'warn'`,
    );

  return {
    send: <Output>(message: InboundMessage, given?: SendOptions<Output>) =>
      new Promise<Outcome>((resolve) => {
        const [parsed, terms] = [parseInbound(message), termsFrom(given, registry)];
        if (terms.job?.spawned) runSpawned(schedule, pipe, parsed, terms).subscribe(resolve);
        else new Admission(schedule, parsed, pipe, terms, resolve).enter();
      }) as Promise<Outcome<Output>>,
    ask: <Output>(question: Question, given: SendOptions<Output> = {}) =>
      ask(schedule, pipe, question, given) as Observable<Reply<Output>>,
    flow: flowOf(schedule, pipe),
    events$: events.stream,
    durable: !setup.store.volatile,
    abort: (sessionKey) =>
      schedule
        .turnsIn(sessionKey)
        .map((turn) => turn.abort())
        .includes(true),
    history: (sessionKey, given) => historyOf(setup, sessionKey, given),
    sessions: (query) => listSessions(setup, query),
    forget: (sessionKey, given) => forget(schedule, sessionKey, given),
    approvals: (whose) => pendingApprovals(setup, whose),
    answer: (sessionKey, id, decision, given) => answer(schedule, pipe, { sessionKey, id, decision }, given),
    expireApprovals: () => expireApprovals(schedule),
    async compact(sessionKey) {
      let result: Compaction | undefined;
      const { status, reason = status } = await firstValueFrom(
        chore(schedule, sessionKey, (turn, run) => compactOnRequest(run, turn).pipe(map((done) => (result = done)))),
      );
      return status === 'replied' && result ? result : { compacted: false, reason };
    },
    async reset(sessionKey) {
      const { status, reason = status } = await firstValueFrom(
        chore(schedule, sessionKey, (turn, run) => resetSession(run, turn, 'reset')),
      );
      if (status !== 'replied') throw new Error(`${sessionKey} was not reset: ${reason}`);
    },
    load: () => ({
      running: schedule.started,
      queued: schedule.queued,
      sessions: schedule.lanes.size,
      voidHandlers: ongoing.voidHandlers,
    }),
    async close() {
      schedule.closed = true;
      await ongoing.drain().finally(() => events.end());
    },
  };
}
