// A chat as it stands: what is stored, and the turns that this process has under way.
import { fromStored, type Deferral } from '../agent/approvals/deferred-call.js';
import type { Setup } from '../agent/run/setup.js';
import { askStore } from '../agent/sessions.js';
import { digestOf } from '../messages/digest.js';
import { mapText } from '../messages/messages.js';
import type { Drawing } from './drawing.js';
import { asMessage, blocksIn } from './input.js';
import type { LiveTurn } from './live-turn.js';
import type { Ask, Drawn } from './updates.js';

export interface View {
  readonly drawn: readonly Drawn[];
  /** Deferred approvals. */
  readonly asks: readonly Ask[];
  /** The turns whose replies `drawn` lacks, in order. */
  readonly live: readonly LiveTurn[];
}

export const deferralsIn = async (setup: Setup, sessionKey: string): Promise<Deferral[]> =>
  (await askStore(setup, () => setup.store.deferred?.(sessionKey) ?? [])).map(fromStored);

/** A message that is not stored yet has passed no guard. So only its sender is shown it, masked as for a log. */
function unstored({ feed: { id }, cause }: LiveTurn, { session }: Drawing, reader: string | undefined): Drawn {
  if (!cause || cause.sender !== reader) return { id, updates: [], running: 'here' };
  const content = blocksIn(mapText(asMessage(cause), (text) => session.state.show(text, 'log')));
  return { id, prompt: { id: cause.id ?? `${id}:prompt`, content }, updates: [], running: 'here' };
}

/** A turn that is resumed or steered has several exchanges, and a client needs an id for each. */
function withOwnIds(all: readonly Drawn[]): Drawn[] {
  const uses = new Map<string, number>();
  function own(id: string): string {
    const before = uses.get(id) ?? 0;
    uses.set(id, before + 1);
    return before === 0 ? id : `${id}~${before}`;
  }
  return all.map(({ id, prompt, ...rest }) => ({
    ...rest,
    id: own(id),
    prompt: prompt && { ...prompt, id: own(prompt.id) },
  }));
}

/** `reader` is the sender who is to be shown it. */
export function drawChat(
  drawing: Drawing,
  lapsed: readonly Deferral[],
  live: readonly LiveTurn[],
  reader: string | undefined,
): Drawn[] {
  const stored = drawing.session.shown.exchanges;
  const waiting = live.filter((turn) => !stored.some(({ runId }) => turn.runIds.has(runId)));
  const cut = stored.findIndex(({ runId }) => waiting.some(({ cause }) => cause?.replaces === runId));
  const placed = new Set<LiveTurn>();
  const drawn = (cut < 0 ? stored : stored.slice(0, cut)).map((exchange): Drawn => {
    const turn = live.find(({ runIds }) => runIds.has(exchange.writer));
    if (!turn) return drawing.of(exchange);
    const prompt = drawing.promptOf(exchange);
    if (placed.has(turn)) return { id: exchange.runId, prompt, updates: [] };
    placed.add(turn);
    return { ...unstored(turn, drawing, reader), ...(prompt && { prompt }) };
  });
  return withOwnIds([
    ...drawn,
    ...lapsed.flatMap((one) => drawing.lapsed(one)),
    ...waiting.map((turn) => unstored(turn, drawing, reader)),
  ]);
}

/** Changes whenever a page would have something else to show, but for the text of a turn that it can follow. */
export function versionOf({ drawn, asks, live }: View): string {
  const marks = drawn.map(({ id, prompt, updates, ending, running }) => [
    id,
    prompt?.id,
    updates.length,
    ending?.status,
    running,
  ]);
  const pauses = live.map(({ feed }) => feed.pause?.asks.map(({ id }) => id));
  return digestOf(JSON.stringify([marks, asks.map(({ id }) => id), pauses]));
}
