import type { Logger } from '../../operators/types.js';
import { agentDesk, type AgentDesk } from '../agent/desk.js';
import type { Outcome, TurnStatus } from '../guard/turn/outcome.js';
import { agentIdsIn } from '../app/config/agents.js';
import { openApp } from '../app/app.js';
import type { LoadedConfig } from '../app/config/load.js';
import { suggest } from '../errors/spelling.js';
import { makeStateFolder } from '../storage/files.js';
import { outliveStrayErrors } from '../app/process-log.js';
import { UserError } from '../errors/errors.js';
import { TERMINAL } from '../openclaw/workspace/owner.js';
import { Replies, showActivity, traceLine } from './replies.js';
import { answerDeferred, approver, howToAnswer, type TypedAnswer } from './approvals.js';
import type { Keyboard } from './keyboard.js';
import type { Screen } from './screen.js';

export interface TalkOptions {
  readonly config?: string;
  readonly session: string;
  readonly agent?: string;
  readonly model?: string;
  readonly trace?: boolean;
}

interface Terminal {
  readonly screen: Screen;
  /** Where approvals are asked. With none, they are denied. */
  readonly keyboard: () => Keyboard | undefined;
  readonly live: boolean;
}

/** One session of the configured agent, at a terminal. */
export interface Conversation {
  /** As `provider/id`. */
  readonly model: string;
  /** Runs a turn, and says on stderr why if it gave no whole reply. */
  send(content: string, options: { readonly commandAuthorized: boolean }): Promise<Outcome>;
  /** The same for the turn that answers a deferred approval. */
  answer(answer: TypedAnswer): Promise<Outcome>;
  /** Aborts the running turn, those queued, and their subagents. Says whether there was any. */
  abort(): boolean;
  /** Waits for background work, closes the app, and sees that the process ends. */
  end(): Promise<void>;
}

export const EXIT_CODES: Record<TurnStatus, number> = {
  replied: 0,
  claimed: 0,
  failed: 1,
  rejected: 1,
  blocked: 2,
  cancelled: 2,
  dropped: 2,
  aborted: 130,
};

export const NOT_WHOLE = 3;

export const exitCodeOf = ({ status, stopReason }: Outcome): number =>
  status === 'replied' && stopReason ? NOT_WHOLE : EXIT_CODES[status];

const WHY_NOT_WHOLE: Record<NonNullable<Outcome['stopReason']>, string> = {
  length: 'The reply is cut short: the model ran out of output tokens.',
  refusal: 'The reply is not whole: the model refused, or its provider stopped it.',
};

export async function openConversation(
  loaded: LoadedConfig,
  options: TalkOptions,
  { screen, keyboard, live }: Terminal,
): Promise<Conversation> {
  const { session: sessionKey, agent: chosen, model, trace } = options;
  const ids = agentIdsIn(loaded.config);
  if (chosen !== undefined && !ids.includes(chosen)) {
    throw new UserError(`--agent: There is no agent "${chosen}". ${suggest(chosen, ids)}`);
  }
  let agentId = chosen;
  let lastError = '';
  const logger: Logger = {
    info: trace ? (message) => screen.note(message) : undefined,
    warn: (message) => screen.note(message, 'yellow'),
    error: (message) => screen.note((lastError = message), 'red'),
  };
  outliveStrayErrors(logger);

  const replies = new Replies(screen, sessionKey, live);
  const desk: AgentDesk = agentDesk(() => agent, logger);
  const approve = approver(desk, screen, keyboard);
  makeStateFolder(loaded);
  const app = await openApp(loaded, { model, logger, approve, deliver: (message) => replies.deliver(message) });
  const { agent, hooks, agentOptions } = app;
  agent.events$.subscribe((event) => {
    replies.hear(event);
    // Naming the agent again would take the conversation back from the one that it was handed to.
    if (event.sessionKey === sessionKey && event.type === 'handoff') agentId = undefined;
    if (event.sessionKey === sessionKey && event.type === 'session_reset') agentId = chosen;
    if (event.sessionKey === sessionKey && (live || screen.animated)) showActivity(screen, event);
  });
  if (trace) hooks.trace$.subscribe((step) => screen.note(traceLine(step)));

  const turns = new Set<AbortController>();
  async function take(start: (signal: AbortSignal) => Promise<Outcome>): Promise<Outcome> {
    const turn = new AbortController();
    turns.add(turn);
    const outcome = await start(turn.signal).finally(() => turns.delete(turn));
    const { status, reason, stopReason, approvals = [] } = outcome;
    const logged = reason !== undefined && lastError.endsWith(reason);
    if (!logged && (status !== 'replied' || reason)) screen.note(reason ? `${status}: ${reason}` : status, 'yellow');
    if (status === 'replied' && stopReason) screen.note(WHY_NOT_WHOLE[stopReason], 'yellow');
    lastError = '';
    for (const request of approvals) screen.note(howToAnswer(request, options), 'yellow');
    return outcome;
  }

  const { provider = agentOptions.provider, modelId = agentOptions.modelId } =
    agentOptions.agents?.[chosen ?? ''] ?? {};
  return {
    model: `${provider}/${modelId}`,
    send: (content, { commandAuthorized }) =>
      take((signal) => agent.send({ sessionKey, content, agentId, channel: TERMINAL, commandAuthorized }, { signal })),
    answer: (answer) => take((signal) => answerDeferred(desk, sessionKey, answer, signal)),
    abort() {
      // The last first, or a queued turn would start as the one before it ends.
      for (const turn of [...turns].reverse()) turn.abort();
      return agent.abort(sessionKey) || turns.size > 0;
    },
    async end() {
      await app.close();
      screen.exitSoon();
    },
  };
}
