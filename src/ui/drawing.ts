// A stored session as a page is told of it.
import { asyncScheduler } from 'rxjs';
import { expiryOf, hasExpired, repeatIdOf, type Deferral } from '../agent/approvals/deferred-call.js';
import type { Setup } from '../agent/run/setup.js';
import { mayShow, shownAsReplaced } from '../agent/run/shown.js';
import type { ShownSession } from '../agent/sessions.js';
import type { TurnStatus } from '../guard/turn/outcome.js';
import { mapText, textOf, type ContentBlock } from '../messages/messages.js';
import { finalFateOf, lastingIn, ranIn, type Exchange, type Part } from '../sessions/shown.js';
import { permitted } from './feed.js';
import { blocksIn } from './input.js';
import type { Settings } from './options.js';
import { callState, deferredAsk, type CallState, type Drawn, type ShownOutcome, type Update } from './updates.js';

/** How long a turn may store nothing, and still be shown as running in another process. */
const SILENCE_MS = 600_000;

/** What the page calls an exchange's message. */
export const promptIdOf = ({ page, runId }: Exchange): string => page?.messageId ?? `${runId}:prompt`;

/** Draws one session's exchanges, masked as a running turn's are. */
export class Drawing {
  constructor(
    private readonly setup: Setup,
    readonly session: ShownSession,
    private readonly toolResults: Settings['toolResults'],
  ) {}

  of(exchange: Exchange): Drawn {
    const { state } = this.session;
    const { runId, replaced = [] } = exchange;
    const calls = shownAsReplaced(this.setup, state, lastingIn(replaced));
    return {
      id: runId,
      prompt: this.promptOf(exchange),
      updates: [...(calls.length > 0 ? [{ type: 'replaced', calls } as const] : []), ...this.updatesIn(exchange)],
      ...(this.mayBeRunning(exchange) ? { running: 'elsewhere' } : { ending: endingOf(exchange) }),
    };
  }

  promptOf(exchange: Exchange): Drawn['prompt'] {
    const shown = exchange.prompt && mapText(exchange.prompt, (text) => this.session.state.show(text));
    return shown && { id: promptIdOf(exchange), content: blocksIn(shown) };
  }

  /** Gives a lookup of what has become of the call that a page was asked about, whether or not an edit has dropped it. */
  callStates(deferrals: readonly Deferral[]): (approvalId: string, callId: string) => CallState {
    const { dropped, exchanges } = this.session.shown;
    const all = [...dropped, ...exchanges];
    const updates = [
      ...all.flatMap((one) => this.updatesIn(one)),
      ...deferrals.flatMap((one) => this.lapsed(one)).flatMap((drawn) => drawn.updates),
    ];
    const states = updates.filter((update) => update.type === 'call_state');
    const calls = all.flatMap(({ parts }) => parts.filter((part) => part.type === 'call'));
    const byId = new Map(states.map((state) => [state.callId, state]));
    // Only its result says which approval a call settles. Until it has one, it is known by the id that it is repeated under.
    const takenUp = new Map(calls.filter(({ settles }) => !settles).map(({ made, id }) => [made.id, id]));
    return (approvalId, callId) => {
      const id = takenUp.get(repeatIdOf(approvalId));
      const state = byId.get(callId) ?? byId.get(id ?? callId);
      return { type: 'call_state', status: id === undefined ? 'cancelled' : 'running', ...state, callId };
    };
  }

  /** The store has a lapsed call until its session's next turn writes it down. */
  lapsed(deferral: Deferral): Drawn | [] {
    const request = deferral.asks.find((ask) => ask.request.expiresAt === expiryOf(deferral))?.request;
    if (!request?.shownParams || !hasExpired(deferral)) return [];
    const { call } = deferredAsk(request);
    return { id: `${deferral.runId}:expired`, updates: [{ type: 'call', call }, callState(call, 'expired')] };
  }

  /** Only its lock could tell a turn of another process from one that has crashed, so that goes by its age. */
  mayBeRunning(exchange: Exchange): boolean {
    const { shown, usedAt } = this.session;
    const { ending, page, prompt, parts } = exchange;
    if (ending || exchange !== shown.exchanges.at(-1) || usedAt + SILENCE_MS < asyncScheduler.now()) return false;
    // Only a page's turn has its end on record.
    return page !== undefined || parts.some(isOpen) || (prompt !== undefined && parts.at(-1)?.type !== 'text');
  }

  private updatesIn(exchange: Exchange): Update[] {
    const running = this.mayBeRunning(exchange);
    const updates = exchange.parts.flatMap((part) => this.updatesOf(part, running));
    return updates.flatMap((update) => permitted(update, this.toolResults));
  }

  private updatesOf(part: Part, running: boolean): Update[] {
    const { state } = this.session;
    if (part.type === 'handoff') return [{ type: 'handoff', from: part.from ?? this.setup.agentId, to: part.to }];
    const { id } = part;
    if (part.type === 'text') {
      return [
        { type: 'text', id, text: state.show(textOf(part.message)) },
        { type: 'text_end', id, delivered: true },
      ];
    }
    if (!mayShow(this.setup, part)) return [];
    const call = { id, name: part.toolName, params: state.show(part.params) };
    const content = part.content?.map((block): ContentBlock => (block.type === 'text' ? state.show(block) : block));
    const fate = running ? part.fate : finalFateOf(part);
    return [{ type: 'call', call }, ...(fate ? [callState(call, fate, content)] : [])];
  }
}

const isOpen = (part: Part): boolean => part.type === 'call' && !part.fate;

function endingOf(exchange: Exchange): ShownOutcome | undefined {
  const { ending, page, parts, steered } = exchange;
  const last = parts.findLast((part) => part.type === 'text')?.message.stopReason;
  const stopReason = last === 'length' || last === 'refusal' ? last : undefined;
  // A page's turn that has no ending was cut off by a crash, or has it behind the message that steered it.
  const status = (ending?.status ?? (page && !steered ? 'aborted' : last && 'replied')) as TurnStatus | undefined;
  if (!status) return undefined;
  const calls = ranIn(exchange).map(({ id, toolName, fate }) => ({
    toolName,
    toolCallId: id,
    status: fate === 'ok' || fate === 'error' ? fate : ('interrupted' as const),
  }));
  return { status, code: ending?.code, stopReason, ...(status === 'failed' && { calls }) };
}
