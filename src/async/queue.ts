import { Observable, type Subscriber, type Unsubscribable } from 'rxjs';
import { captureContext } from './async-context.js';

/** A place in a queue, waited for or held until it is unsubscribed. It is small, since there may be 100,000. */
export class Ticket implements Unsubscribable {
  state: 'new' | 'waiting' | 'running' | 'gone' = 'new';
  next: Ticket | undefined = undefined;
  /** Whoever frees the place may be another user. */
  readonly context = captureContext();

  constructor(
    readonly queue: Queue,
    readonly start: () => void,
  ) {}

  unsubscribe(): void {
    this.queue.leave(this);
  }
}

/**
 * Admits a fixed number of holders at a time, in arrival order. `concatMap` and `mergeMap(fn, n)` recurse once per
 * synchronous item, and overflow the stack on a backlog; this drains in a loop.
 */
export class Queue {
  running = 0;
  waiting = 0;
  private head: Ticket | undefined = undefined;
  private tail: Ticket | undefined = undefined;
  private draining = false;

  constructor(private readonly capacity: number) {}

  /** Cold: subscribes to `work` when there is room, and keeps the place until it has ended and been torn down. */
  run<Value>(work: Observable<Value>): Observable<Value> {
    return new Observable((subscriber) => this.join(subscriber, work));
  }

  join<Value>(subscriber: Subscriber<Value>, work: Observable<Value>): void {
    const ticket = new Ticket(this, () => {
      subscriber.remove(ticket);
      work.subscribe(subscriber);
      // Added again, so that the next in line starts only after this work has been cancelled.
      subscriber.add(ticket);
    });
    subscriber.add(ticket);
    this.enter(ticket);
  }

  /** Starts the ticket when there is room, which may be at once. An `urgent` one goes to the front. */
  enter(ticket: Ticket, urgent = false): void {
    if (ticket.state !== 'new') return;
    ticket.state = 'waiting';
    ticket.next = urgent ? this.head : undefined;
    if (urgent || !this.tail) this.head = ticket;
    else this.tail.next = ticket;
    if (!ticket.next) this.tail = ticket;
    this.waiting++;
    this.drain();
  }

  leave(ticket: Ticket): void {
    if (ticket.state === 'gone') return;
    if (ticket.state === 'running') this.running--;
    if (ticket.state === 'waiting') this.waiting--;
    ticket.state = 'gone';
    this.drain();
  }

  /** Called when nobody holds a place or waits for one. */
  protected idle?(): void;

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
      ticket.context.runInAsyncScope(ticket.start);
    }
    this.draining = false;
    if (this.running === 0) this.idle?.();
  }
}

class Lane<Key> extends Queue {
  constructor(
    private readonly lanes: Map<Key, Queue>,
    private readonly key: Key,
  ) {
    super(1);
    lanes.set(key, this);
  }

  protected override idle(): void {
    this.lanes.delete(this.key);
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

  /** The key's queue, which is to be entered at once. */
  of(key: Key): Queue {
    return this.lanes.get(key) ?? new Lane(this.lanes, key);
  }

  /** Cold: subscribes to `work` once the key's earlier work has ended. */
  run<Value>(key: Key, work: Observable<Value>): Observable<Value> {
    return new Observable((subscriber) => this.of(key).join(subscriber, work));
  }
}
