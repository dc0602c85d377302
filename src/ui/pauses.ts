import { asyncScheduler, type Subscription } from 'rxjs';
import type { Calls } from './calls.js';
import type { Feed } from './feed.js';
import type { Ask } from './updates.js';

/** How long an ask waits for the step's other calls to end or ask too, so that one response has them all. */
const GATHER_MS = 1000;

/** Pauses a turn's feed while its client has approvals to answer. */
export class Pauses {
  private readonly asks = new Map<string, Ask>();
  private gathering?: Subscription;

  constructor(
    private readonly feed: Feed,
    private readonly calls: Calls,
  ) {}

  open(ask: Ask): void {
    this.asks.set(ask.id, ask);
    this.review();
  }

  isOpen(id: string): boolean {
    return this.asks.has(id);
  }

  close(id: string): void {
    if (!this.asks.delete(id)) return;
    if (this.feed.pause?.asks.some((ask) => ask.id === id)) this.feed.pause = undefined;
    if (this.asks.size === 0) this.stopGathering();
    this.review();
  }

  /** Call it when a call ends. */
  review(): void {
    if (this.asks.size === 0) return;
    // The calls of a step start one after the other, and the first may ask before the second has started.
    queueMicrotask(() => {
      if (this.asks.size === 0 || this.feed.pause) return;
      if (this.calls.busyBeside(this.asking)) this.gathering ??= asyncScheduler.schedule(() => this.pause(), GATHER_MS);
      else this.pause();
    });
  }

  private get asking(): Set<string> {
    return new Set([...this.asks.values()].map(({ call }) => call.id));
  }

  private pause(): void {
    this.stopGathering();
    this.feed.add({ type: 'pause', asks: [...this.asks.values()], others: this.calls.unfinishedBeside(this.asking) });
  }

  private stopGathering(): void {
    this.gathering?.unsubscribe();
    this.gathering = undefined;
  }
}
