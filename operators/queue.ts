import { Observable, type Subscriber } from 'rxjs';

interface Ticket {
  readonly start: () => void;
  state: 'waiting' | 'running' | 'gone';
  next?: Ticket;
}

/**
 * Admits a fixed number of holders at a time, in arrival order. `concatMap` and `mergeMap(fn, n)` recurse once per
 * synchronous item, and overflow the stack on a backlog; this drains in a loop.
 */
export class Queue {
  running = 0;
  waiting = 0;
  private head?: Ticket;
  private tail?: Ticket;
  private draining = false;

  constructor(
    private readonly capacity: number,
    private readonly onIdle?: () => void,
  ) {}

  /** Calls `start` when there is room. The place is kept, or waited for, until `holder` is unsubscribed. */
  join(holder: Pick<Subscriber<unknown>, 'add'>, start: () => void, urgent = false): void {
    const ticket: Ticket = { start, state: 'waiting', next: urgent ? this.head : undefined };
    if (urgent || !this.tail) this.head = ticket;
    else this.tail.next = ticket;
    if (!ticket.next) this.tail = ticket;
    this.waiting++;
    holder.add(() => {
      if (ticket.state === 'running') this.running--;
      else this.waiting--;
      ticket.state = 'gone';
      this.drain();
    });
    this.drain();
  }

  private drain(): void {
    if (this.draining) return;
    this.draining = true;
    while (this.head && (this.running < this.capacity || this.head.state === 'gone')) {
      const ticket = this.head;
      this.head = ticket.next;
      ticket.next = undefined;
      if (!this.head) this.tail = undefined;
      if (ticket.state === 'gone') continue;
      ticket.state = 'running';
      this.waiting--;
      this.running++;
      ticket.start();
    }
    this.draining = false;
    if (this.running === 0) this.onIdle?.();
  }
}

/** One queue per key, one holder at a time. A lane exists only while it has work, so idle keys cost nothing. */
export class Lanes<Key> {
  private readonly lanes = new Map<Key, Queue>();

  get size(): number {
    return this.lanes.size;
  }

  waitingIn(key: Key): number {
    return this.lanes.get(key)?.waiting ?? 0;
  }

  isBusy(key: Key): boolean {
    return (this.lanes.get(key)?.running ?? 0) > 0;
  }

  /** Cold: subscribes to `work` once the key's earlier work has ended; `urgent` work goes to the front. */
  run<Value>(key: Key, work: Observable<Value>, urgent = false): Observable<Value> {
    return new Observable((subscriber) => {
      let lane = this.lanes.get(key);
      if (!lane) this.lanes.set(key, (lane = new Queue(1, () => this.lanes.delete(key))));
      lane.join(subscriber, () => void work.subscribe(subscriber), urgent);
    });
  }
}
