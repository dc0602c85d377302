import { messageOf } from '../errors/errors.js';
import { unlessStoreLacks } from '../agent/sessions.js';
import { clientMayAnswer, type ApprovalRequest } from '../guard/turn/approval-request.js';
import type { Outcome } from '../guard/turn/outcome.js';
import { HttpError } from '../http/body.js';
import type { ApprovalDecision } from '../hooks/results.js';
import { LiveTurn } from './live-turn.js';
import { LiveTurns } from './live-turns.js';
import type { Grant, Settings } from './options.js';
import { readerOf, startingWith, type Reader } from './reader.js';
import type { Said } from './said.js';
import { toShown, type Shown } from './shown.js';
import { deferredAsk, errorIn, type Ask, type Ending, type Update } from './updates.js';

export interface Answer {
  readonly id: string;
  /** Missing if the person put it aside. That denies a call which waits, and leaves a deferred one pending. */
  readonly approved?: boolean;
  /** The call that the page has it on. */
  readonly callId?: string;
}

export interface Loaded {
  readonly messages: readonly Shown[];
  readonly asks: readonly Ask[];
  /** The turn that runs. `messages` lacks its replies. */
  readonly running?: Reader;
}

const NOT_PENDING: Ending = { status: 'rejected', code: 'not_pending' };

const decisionOf = ({ approved }: Answer): ApprovalDecision => (approved ? 'allow-once' : 'deny');

/** What one authorised request can do with its session, whichever protocol it speaks. */
export class Chat {
  private readonly turns: LiveTurns;
  private readonly fields: Omit<Grant, 'canApprove'>;
  private readonly canApprove: Grant['canApprove'];
  private readonly key: string;

  constructor(
    private readonly settings: Settings,
    { canApprove, ...fields }: Grant,
  ) {
    this.turns = LiveTurns.of(settings.agent);
    this.fields = fields;
    this.canApprove = canApprove;
    this.key = fields.sessionKey;
  }

  say({ id, content, images, files }: Said): Reader {
    const running = this.turns.runningIn(this.key);
    // A client that lost its connection sends the message again.
    const same = running.find(({ cause }) => id !== undefined && cause?.id === id && cause.content === content);
    if (same) return this.read(same, 0);
    // The person has moved on, and would otherwise wait in line until the approval's time is up.
    for (const other of running) if (other.feed.pause) other.stop();
    const turn = new LiveTurn(this.mayAsk, { id, content });
    void this.run(turn, () => this.settings.agent.send({ ...this.fields, content, images, files }, turn.options));
    return this.read(turn, 0);
  }

  async answer(answers: readonly Answer[]): Promise<Reader> {
    for (const turn of await this.resumable()) {
      const own = answers.filter(({ id }) => turn.feed.asked(id));
      if (own.length > 0) return this.answerWaiting(turn, own);
    }
    return this.answerDeferred(answers.filter(({ approved }) => approved !== undefined));
  }

  /** The turn that the page has not seen to its end, from its start. */
  async resume(): Promise<Reader | undefined> {
    const [turn] = await this.resumable();
    return turn && this.read(turn, 0);
  }

  async load(): Promise<Loaded> {
    const { turns, key } = this;
    const [earlier] = turns.runningIn(key);
    // Counted before the store is read, since the turn may end meanwhile.
    if (earlier) earlier.reloads++;
    else turns.read(key);
    const [history, pending] = await Promise.all([
      this.settings.agent.history(key, { shown: true }),
      this.canApprove ? this.pending() : [],
    ]);
    const turn = earlier ?? turns.allIn(key)[0];
    return {
      messages: (turn?.before(history) ?? history).map(toShown),
      asks: pending.filter((request) => !turn?.deferred.has(request.id) && this.mayAsk(request)).map(deferredAsk),
      running: turn && this.read(turn, 0),
    };
  }

  stop(): void {
    // Last first, or each abort would start the one queued behind it.
    for (const turn of this.turns.runningIn(this.key).toReversed()) turn.stop();
  }

  /** An ended turn goes with its session. Only the store knows of that, since any process may forget or reset one. */
  private async resumable(): Promise<readonly LiveTurn[]> {
    const { turns, key } = this;
    const unread = turns.unreadIn(key);
    if (unread) {
      const history = await this.settings.agent.history(key, { shown: true });
      if (!history.some(({ timestamp }) => timestamp <= unread.endedAt)) turns.read(key, unread.turn);
    }
    return turns.allIn(key);
  }

  /** Nobody is asked about arguments that they cannot be shown. */
  private readonly mayAsk = (request: ApprovalRequest): boolean =>
    request.shownParams !== undefined && clientMayAnswer(request, this.canApprove, this.settings.logger);

  /** Judged by the request that brings the answers, which need not be the one that was asked. */
  private checkRight(requests: readonly ApprovalRequest[]): void {
    if (!requests.every(this.mayAsk)) throw new HttpError(403, 'You may not answer this approval.');
  }

  private answerWaiting(turn: LiveTurn, answers: readonly Answer[]): Reader {
    const { feed, questions } = turn;
    const from = feed.after(answers.map(({ id }) => id));
    if (from === 0) throw new HttpError(409, 'These approvals were not asked together. Load the chat again.');
    this.checkRight(answers.flatMap(({ id }) => questions.requestOf(id) ?? []));
    for (const answer of answers) questions.answer(answer.id, decisionOf(answer));
    return this.read(turn, from);
  }

  private async answerDeferred(answers: readonly Answer[]): Promise<Reader> {
    const byId = new Map(answers.map((answer) => [answer.id, answer]));
    const requests = (await this.pending()).filter(({ id }) => byId.has(id));
    this.checkRight(requests);
    const expired = answers.flatMap(({ id, callId }): Update | [] =>
      callId === undefined || requests.some((request) => request.id === id)
        ? []
        : { type: 'call_state', callId, status: 'expired' },
    );
    if (requests.length === 0) {
      return startingWith([...expired, { type: 'end', ending: byId.size > 0 ? NOT_PENDING : undefined, asks: [] }]);
    }

    const turn = new LiveTurn(this.mayAsk);
    turn.recall(requests);
    const reader = this.read(turn, turn.feed.length);
    const options = { ...turn.options, locals: this.fields.locals };
    void this.run(turn, async () => {
      const outcomes: Outcome[] = [];
      for (const request of requests) {
        const decision = decisionOf(byId.get(request.id) as Answer);
        const answer = (): Promise<Outcome> => this.settings.agent.answer(this.key, request.id, decision, options);
        outcomes.push(await turn.recoverSession(request, answer));
      }
      // One denial withdraws the other requests of its call, and that is not how the whole ended.
      const real = outcomes.filter(({ code }) => code !== NOT_PENDING.code);
      return real.find(({ status }) => status === 'failed') ?? real.at(-1) ?? NOT_PENDING;
    });
    return startingWith(expired, reader);
  }

  private async pending(): Promise<readonly ApprovalRequest[]> {
    return (await unlessStoreLacks(this.settings.agent.approvals(this.key))) ?? [];
  }

  private async run(turn: LiveTurn, work: () => Promise<Ending & Pick<Outcome, 'reason'>>): Promise<void> {
    this.turns.started(this.key, turn);
    const outcome = await work().catch(
      (error: unknown) => ({ status: 'failed', code: 'error', reason: messageOf(error) }) as const,
    );
    this.turns.ended(this.key, turn);
    turn.end(outcome);
    if (errorIn(outcome))
      this.settings.logger.error(`A turn in ${this.key} ended as ${outcome.status}: ${outcome.reason}`);
  }

  private read(turn: LiveTurn, from: number): Reader {
    const { reloads } = turn;
    // A page that loaded after this response began has yet to read it.
    const onEnd = (): void => void (turn.reloads === reloads && this.turns.read(this.key, turn));
    return readerOf(turn.feed, { from, toolResults: this.settings.toolResults, onEnd });
  }
}
