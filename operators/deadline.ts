import { asyncScheduler, type Subscription } from 'rxjs';

/** Timers overflow past this, and fire at once. */
export const LONGEST_DEADLINE_MS = 2 ** 31 - 1;

interface Link {
  next?: Deadline;
}

let batch: (Link & { readonly at: number }) | undefined;

/**
 * Most answers arrive before the event loop turns, and a timer costs more than they do. So the deadlines set in one
 * millisecond wait in a list, and only those still there when the loop turns get a timer. Batches are told apart by
 * the scheduler's clock, so a switch between real and virtual time strands none.
 */
export class Deadline implements Link {
  next?: Deadline;
  private previous?: Link;
  private timer?: Subscription;
  private readonly dueAt: number;

  constructor(
    ms: number,
    private readonly owner: { expire(): void },
  ) {
    const now = asyncScheduler.now();
    const head = batch?.at === now ? batch : Deadline.openBatch(now);
    this.dueAt = now + ms;
    this.previous = head;
    this.next = head.next;
    if (head.next) head.next.previous = this;
    head.next = this;
  }

  private static openBatch(at: number): Link {
    const head: typeof batch = (batch = { at, next: undefined });
    asyncScheduler.schedule(() => {
      if (batch === head) batch = undefined;
      let oldest = head.next;
      while (oldest?.next) oldest = oldest.next;
      // Oldest first, so that equal deadlines pass in the order they were set.
      while (oldest) {
        const newer = oldest.previous;
        oldest.arm();
        oldest = newer instanceof Deadline ? newer : undefined;
      }
    });
    return head;
  }

  private arm(): void {
    this.clear();
    this.timer = asyncScheduler.schedule(() => this.owner.expire(), Math.max(0, this.dueAt - asyncScheduler.now()));
  }

  clear(): void {
    this.timer?.unsubscribe();
    if (this.previous) this.previous.next = this.next;
    if (this.next) this.next.previous = this.previous;
    this.previous = this.next = undefined;
  }
}
