import { Observable, Subscription } from 'rxjs';
import type { Queue } from '../../operators/queue.js';
import { READY } from '../../operators/ready.js';

/** A turn's place among those that work at once. It is given up while the turn waits for a person or a child. */
export class Slot {
  private place?: Subscription;
  private held = false;
  private loans = 0;
  private waiters: (() => void)[] = [];

  constructor(private readonly queue: Queue) {}

  /** Asks for the slot, and emits once the turn may work. One that had it before goes ahead of those that never did. */
  ready(returning = true): Observable<undefined> {
    // While one of its calls waits, the others go on without a slot: taking it back could starve the child.
    const mayWork = (): boolean => this.held || this.loans > 0;
    if (!mayWork() && !this.place) {
      const grant = (): void => {
        this.held = true;
        this.wake();
      };
      this.queue.join((this.place = new Subscription()), grant, returning);
    }
    return mayWork()
      ? READY
      : new Observable((subscriber) => void this.waiters.push(() => READY.subscribe(subscriber)));
  }

  /** Frees the slot until the function that this gives is called, which must be once. */
  lend(): () => void {
    this.loans++;
    this.release();
    this.wake();
    return () => void this.loans--;
  }

  release(): void {
    const { place } = this;
    this.place = undefined;
    this.held = false;
    place?.unsubscribe();
  }

  private wake(): void {
    const { waiters } = this;
    this.waiters = [];
    for (const waiter of waiters) waiter();
  }
}
