import type { ModelResolveResult } from '../../hooks/results.js';
import { alike } from '../../hooks/trace.js';
import { textOf, type AssistantMessage, type ReplyPayload } from '../../messages/messages.js';
import type { Revision } from '../model/request/request.js';
import type { InboundMessage } from '../../messages/inbound.js';
import { withCode } from '../../guard/turn/outcome.js';
import type { Stage, Turn } from '../turn/turn.js';
import { fieldsFor } from './agents.js';
import type { Run } from './run.js';

/** How the turn was made ready for its agent, so that a handoff can undo that and do it for another. */
export interface Prompting {
  readonly before: Turn;
  /** As it was left. */
  readonly toolsAllow: Turn['toolsAllow'];
  /** The part of the user's own pipe that did it. Otherwise it was the stock stages. */
  readonly stages?: readonly Stage[];
}

/** What a turn carries besides its public fields. It is under a symbol, which survives `{ ...turn }`. */
export interface Link {
  readonly run: Run;
  /** These three are as the last stage left them, which is how an operator's edit is noticed. */
  readonly agentId: string;
  readonly message: InboundMessage;
  readonly response?: AssistantMessage;
  /** The last step that this very turn's `response` has been through. */
  readonly fate?: 'stored' | 'rejected';
  /** Its `message` is stored. */
  readonly prompted?: true;
  /** Its `reply` has been sent. */
  readonly sent?: ReplyPayload | 'nothing';
  /** What `before_model_resolve` chose, which the older `before_agent_start` may not undo. */
  readonly resolved?: ModelResolveResult;
  readonly prompting?: Prompting;
  readonly revisions: readonly Revision[];
  /** It has come out of a loop. */
  readonly leftLoop?: true;
}

const LINK = Symbol('link');

type Linked = Turn & { readonly [LINK]?: Link };

export function linkOf(turn: Turn): Link {
  const link = (turn as Linked | undefined)?.[LINK];
  if (link) return link;
  throw withCode(
    'invalid_edit',
    new TypeError(
      'An operator between the stages emitted something that is not its turn. Change a turn with { ...turn }',
    ),
  );
}

export const agentOf = (turn: Turn): string => linkOf(turn).agentId;

export function withLink(turn: Turn, changes: Partial<Link>, fields?: Partial<Turn>): Turn {
  // On Node 20 a spread of what a spread made is several times as slow, and a turn is copied at every stage.
  const link = Object.assign({}, linkOf(turn), changes);
  return Object.assign({}, turn, fields, { [LINK]: link });
}

export function firstTurn(run: Run, message: InboundMessage, agentId: string): Turn {
  const { provider, model, systemPrompt } = fieldsFor(run.setup, agentId, message);
  const turn: Linked = {
    runId: run.runId,
    sessionKey: message.sessionKey,
    agentId,
    message,
    provider,
    model,
    systemPrompt,
    toolsAllow: message.toolsAllow,
    response: undefined,
    again: undefined,
    reply: undefined,
    [LINK]: { run, agentId, message, revisions: [] },
  };
  return turn;
}

/** An answer that calls tools is not the reply. */
export const replyIn = (response: AssistantMessage | undefined): string | undefined =>
  response?.content.every(({ type }) => type !== 'toolCall') ? textOf(response) : undefined;

/** The turn with another answer. Its reply follows, unless an operator or `settle` has given it one of its own. */
export function withResponse(turn: Turn, response: AssistantMessage | undefined, fate?: Link['fate']): Turn {
  const before = linkOf(turn);
  if (response === before.response) return withLink(turn, { fate }, { response });
  const text = replyIn(response);
  const follows =
    !turn.settled && (before.fate === 'rejected' ? !turn.reply : turn.reply?.text === replyIn(before.response));
  const reply =
    !follows || turn.reply?.text === text ? turn.reply : text === undefined ? undefined : { ...turn.reply, text };
  return withLink(turn, { response, fate }, { response, reply });
}

/** The turn as a new agent's, without what the prompt points gave the old one. An operator's narrowing stays. */
export function asAgent(turn: Turn, agentId: string): Turn {
  const { run, prompting } = linkOf(turn);
  const undone = prompting && {
    prependContext: prompting.before.prependContext,
    appendContext: prompting.before.appendContext,
    toolsAllow: alike(turn.toolsAllow, prompting.toolsAllow) ? prompting.before.toolsAllow : turn.toolsAllow,
  };
  const fields = { ...undone, ...fieldsFor(run.setup, agentId, turn.message) };
  return withLink(turn, { agentId, resolved: undefined, prompting: undefined }, fields);
}
