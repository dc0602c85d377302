import { messageOf } from '../errors/errors.js';
import { pendingIn, type Deferral } from '../agent/approvals/deferred-call.js';
import type { Access } from '../agent/approvals/desk.js';
import { scheduleOf } from '../agent/create-agent.js';
import { agentDesk, type AgentDesk } from '../agent/desk.js';
import type { Setup } from '../agent/run/setup.js';
import type { Schedule } from '../agent/scheduling/schedule.js';
import { shownSession } from '../agent/sessions.js';
import { clientMayAnswer, type ApprovalRequest } from '../guard/turn/approval-request.js';
import type { Outcome } from '../guard/turn/outcome.js';
import { nextChange, type Watched } from './changes.js';
import { Drawing } from './drawing.js';
import { Feed, inOrder, readerOf, type Reader } from './feed.js';
import { LiveTurn } from './live-turn.js';
import { LiveTurns } from './live-turns.js';
import type { Grant, Settings } from './options.js';
import { deferredAsk, errorIn, type ShownOutcome } from './updates.js';
import { deferralsIn, drawChat, type View } from './view.js';

interface Shared {
  readonly schedule: Schedule;
  readonly turns: LiveTurns;
  readonly desk: AgentDesk;
}

/** An app may make a handler for each route, and they must all find the same turns and approvals. */
const shared = new WeakMap<Schedule, Shared>();

function sharedBy({ agent, logger }: Settings): Shared {
  const schedule = scheduleOf(agent);
  const known = shared.get(schedule);
  if (known) return known;
  const turns = new LiveTurns();
  // A page's own turns tell of themselves. This is for the others, such as that of a manager's answer.
  schedule.witnesses.add({ opened: (_run, { sessionKey }) => turns.changed(sessionKey) });
  const made = { schedule, turns, desk: agentDesk(() => agent, logger) };
  shared.set(schedule, made);
  return made;
}

/** One that has steered another has no reply of its own. */
const withoutGuests = (turns: readonly LiveTurn[]): LiveTurn[] =>
  turns.filter(({ feed }) => !turns.some(({ guests }) => guests.has(feed.id)));

/** One authorised request's session, in either protocol: reading it, and running turns that a page can follow. */
export class Chat {
  readonly setup: Setup;
  readonly turns: LiveTurns;
  readonly desk: AgentDesk;
  readonly access: Access;
  /** What `authorize` gave for the request's message. */
  readonly fields: Omit<Grant, 'canApprove'>;
  private readonly canApprove: Grant['canApprove'];
  private readonly schedule: Schedule;

  constructor(
    readonly settings: Settings,
    readonly key: string,
    { canApprove, ...fields }: Grant,
  ) {
    ({ schedule: this.schedule, turns: this.turns, desk: this.desk } = sharedBy(settings));
    this.setup = this.schedule.setup;
    this.access = { sessionKey: key, mayAnswer: this.mayAsk };
    this.fields = fields;
    this.canApprove = canApprove;
  }

  get sender(): string | undefined {
    return this.fields.senderId ?? this.fields.from;
  }

  async load(): Promise<View> {
    return this.loaded((await this.look()).view);
  }

  /** Call it with a view that a page is given, so that it can pick up the turns which that lacks. */
  loaded(view: View): View {
    this.turns.loaded(this.key, view.live);
    return view;
  }

  async changeFrom(version: string | null, signal: AbortSignal): Promise<View | undefined> {
    const source = {
      read: () => this.look(),
      deferrals: () => deferralsIn(this.setup, this.key),
      changed$: this.turns.changesIn(this.key),
    };
    return (await nextChange(source, version, signal))?.view;
  }

  async stored(): Promise<Drawing> {
    return new Drawing(this.setup, await shownSession(this.setup, this.key), this.settings.toolResults);
  }

  /** The deferred approvals that this client may answer. The session's calls are read, unless they are given. */
  async pending(deferrals?: readonly Deferral[]): Promise<ApprovalRequest[]> {
    if (!this.canApprove) return [];
    return (deferrals ?? (await deferralsIn(this.setup, this.key))).flatMap(pendingIn).filter(this.mayAsk);
  }

  /** The turns that the page has not seen to their ends, from their start. */
  async resume(): Promise<Reader | undefined> {
    return this.follow(withoutGuests(await this.resumable()));
  }

  /** An ended turn goes with its session. Only the store knows of that, since any process may forget or reset one. */
  async resumable(): Promise<readonly LiveTurn[]> {
    const { turns, key } = this;
    const unread = turns.unreadIn(key);
    if (unread.length > 0) {
      const { exchanges } = (await shownSession(this.setup, key)).shown;
      for (const turn of unread) if (!exchanges.some(({ runId }) => turn.runIds.has(runId))) turns.read(key, turn);
    }
    return [...turns.unreadIn(key), ...turns.runningIn(key)];
  }

  follow(turns: readonly LiveTurn[]): Reader | undefined {
    return turns.length > 0 ? inOrder(turns.map((turn) => this.read(turn, 0))) : undefined;
  }

  read(turn: LiveTurn, from: number): Reader {
    const { reloads } = turn;
    return readerOf(turn.feed, from, this.settings, () => {
      turn.seen = true;
      // A page that loaded after this response began has yet to read it.
      if (turn.reloads === reloads) this.turns.read(this.key, turn);
    });
  }

  newTurn(id: string, cause?: LiveTurn['cause']): LiveTurn {
    return new LiveTurn(new Feed(id, () => this.turns.changed(this.key)), this.desk, this.mayAsk, cause);
  }

  async run(turn: LiveTurn, work: () => Promise<ShownOutcome & Pick<Outcome, 'reason'>>): Promise<void> {
    this.turns.started(this.key, turn);
    const outcome = await work().catch(
      (error: unknown) => ({ status: 'failed', code: 'error', reason: messageOf(error) }) as const,
    );
    this.turns.ended(this.key, turn);
    turn.end(outcome);
    if (errorIn(outcome))
      this.settings.logger.error(`A turn in ${this.key} ended as ${outcome.status}: ${outcome.reason}`);
  }

  /** A message that waits behind it may be another tab's, and is still answered. */
  stop(): void {
    void this.turns.runningIn(this.key)[0]?.stop();
  }

  private async look(): Promise<Watched> {
    const { schedule, turns, key } = this;
    // Taken before the store is read too, since a turn may end meanwhile.
    const [before, wasBusy] = [turns.runningIn(key), schedule.running.has(key)];
    // The calls first: one is erased only after the turn that settles it has begun to write.
    const deferrals = await deferralsIn(this.setup, key);
    const pending = await this.pending(deferrals);
    const drawing = await this.stored();
    const live = withoutGuests([...new Set([...before, ...turns.runningIn(key)])]);
    const drawn = drawChat(drawing, deferrals, live, this.sender);
    const asks = pending.filter(({ id }) => !live.some((turn) => turn.deferred.has(id))).map(deferredAsk);
    const busy =
      drawn.some(({ running }) => running === 'elsewhere') ||
      (live.length === 0 && (wasBusy || schedule.running.has(key)));
    return { view: { drawn, asks, live }, deferrals, busy };
  }

  /** Nobody is asked about arguments that they cannot be shown. */
  private readonly mayAsk = (request: ApprovalRequest): boolean =>
    request.shownParams !== undefined && clientMayAnswer(request, this.canApprove, this.settings.logger);
}
