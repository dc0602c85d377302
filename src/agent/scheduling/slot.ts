import { Observable } from 'rxjs';
import { captureContext } from '../../async/async-context.js';
import { Ticket, type Queue } from '../../async/queue.js';

/** A turn's place among those that work at once. It is given up while the turn waits for a person or a child. */
export class Slot {
  private loans = 0;
  private waiters: (() => void)[] = [];

  constructor(
    private readonly queue: Queue,
    private place?: Ticket,
  ) {}

  /** While one of its calls waits, the others go on without a slot: taking it back could starve the child. */
  get mayWork(): boolean {
    return this.place?.state === 'running' || this.loans > 0;
  }

  /** Cold: asks for the slot back, ahead of turns that never had one, and emits once the turn may work. */
  ready(): Observable<undefined> {
    return new Observable((subscriber) => {
      if (subscriber.closed) return;
      const go = (): void => {
        subscriber.next(undefined);
        subscriber.complete();
      };
      if (!this.mayWork && !this.place)
        this.queue.enter((this.place = new Ticket(this.queue, () => this.wake())), true);
      if (this.mayWork) return go();
      const context = captureContext();
      this.waiters.push(() => context.runInAsyncScope(go));
    });
  }

  /** Frees the slot until the function that this gives is called, which must be once. */
  lend(): () => void {
    this.loans++;
    this.unsubscribe();
    this.wake();
    return () => void this.loans--;
  }

  unsubscribe(): void {
    const { place } = this;
    this.place = undefined;
    place?.unsubscribe();
  }

  private wake(): void {
    const { waiters } = this;
    this.waiters = [];
    for (const waiter of waiters) waiter();
  }
}
