import { asyncScheduler, type Subscription } from 'rxjs';
import type { ApprovalRequest } from '../guard/turn/approval-request.js';
import type { ApprovalDecision } from '../hooks/results.js';
import type { Calls } from './calls.js';
import type { Feed } from './feed.js';
import type { Ask, Call } from './updates.js';

/** How long an ask waits for the step's other calls to end or ask too, so that one response has them all. */
const GATHER_MS = 1000;

interface Open {
  readonly request: ApprovalRequest;
  readonly ask: Ask;
  readonly decide: (decision: ApprovalDecision) => void;
}

/** The approvals that a turn waits for from its client. It pauses the feed while there are any. */
export class Questions {
  private readonly open = new Map<string, Open>();
  private gathering?: Subscription;

  constructor(
    private readonly feed: Feed,
    private readonly calls: Calls,
  ) {}

  ask(request: ApprovalRequest, call: Call): Promise<ApprovalDecision> {
    const ask = { id: request.id, call, expiresAt: asyncScheduler.now() + request.timeoutMs };
    return new Promise((decide) => {
      this.open.set(request.id, { request, ask, decide });
      this.review();
    });
  }

  requestOf(id: string): ApprovalRequest | undefined {
    return this.open.get(id)?.request;
  }

  answer(id: string, decision: ApprovalDecision): void {
    this.open.get(id)?.decide(decision);
    this.close(id);
  }

  close(id: string): void {
    if (!this.open.delete(id)) return;
    if (this.feed.pause?.asks.some((ask) => ask.id === id)) this.feed.pause = undefined;
    if (this.open.size === 0) this.stopGathering();
    this.review();
  }

  /** Call it when a call ends. */
  review(): void {
    if (this.open.size === 0) return;
    // The calls of a step start one after the other, and the first may ask before the second has started.
    queueMicrotask(() => {
      if (this.open.size === 0 || this.feed.pause) return;
      if (this.calls.busyBeside(this.asking)) this.gathering ??= asyncScheduler.schedule(() => this.pause(), GATHER_MS);
      else this.pause();
    });
  }

  private get asks(): Ask[] {
    return [...this.open.values()].map(({ ask }) => ask);
  }

  private get asking(): Set<string> {
    return new Set(this.asks.map(({ call }) => call.id));
  }

  private pause(): void {
    this.stopGathering();
    this.feed.add({ type: 'pause', asks: this.asks, others: this.calls.unfinishedBeside(this.asking) });
  }

  private stopGathering(): void {
    this.gathering?.unsubscribe();
    this.gathering = undefined;
  }
}
