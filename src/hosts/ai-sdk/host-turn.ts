import type { Subscription } from 'rxjs';
import type { GuardedTurn } from '../../guard/index.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import { waitingOn } from '../activity.js';
import { aborted } from '../streams.js';

interface Ending {
  readonly error?: unknown;
}

/** What became of a call: it has yet to run, it has its result, or it waits for a person. */
type Became = 'judged' | 'settled' | 'held';

/** The AI SDK waits up to a minute before a retry. */
const WAIT_MS = 65_000;

/** One run of a host, with all its steps and retries. Neither the AI SDK nor Mastra says when that ends, so it does when no next step can come, or none does. */
export class HostTurn {
  /** The ids of the calls that guarded tools have neither run nor put to a person. */
  protected unsettled: readonly string[] = [];
  protected working = 0;
  /** A call waits for a person or a client, so the host will not go on in this request. */
  protected last = false;
  /** How it ends if no next step comes. Set only while it waits for one. */
  private ending?: Ending;
  private timer?: ReturnType<typeof setTimeout>;
  private aborting?: Subscription;

  constructor(
    protected readonly hooks: Hooks,
    readonly guard: GuardedTurn,
  ) {}

  /** The host has come with its next step. */
  protected goOn(signal: AbortSignal | undefined): void {
    this.stopWaiting();
    this.last = false;
    this.aborting = aborted(signal).subscribe((reason) => this.abort(reason));
  }

  /** Waits for the host to bring these calls, and then its next step. */
  protected wait(unsettled: readonly string[], ending: Ending = {}): void {
    if (this.guard.ended) return;
    this.unsettled = unsettled;
    this.ending = ending;
    waitingOn(this.hooks).add(this);
    this.rest();
  }

  failed(error: unknown, mayBeRetried: boolean): void {
    if (mayBeRetried) this.wait([], { error });
    else this.end({ error });
  }

  /** Keeps the turn from ending while a call is judged or run, until the function that it gives is called. */
  work(id: string): (became: Became) => void {
    this.working++;
    clearTimeout(this.timer);
    return (became) => {
      const at = became === 'judged' ? -1 : this.unsettled.indexOf(id);
      if (at >= 0) this.unsettled = this.unsettled.toSpliced(at, 1);
      this.working--;
      this.last ||= became === 'held';
      this.rest();
    };
  }

  /** Ends the turn if it only waits for a next step. */
  giveUp(): void {
    if (this.ending && this.working === 0) this.end(this.last ? {} : this.ending);
  }

  end(how?: Ending): void {
    this.stopWaiting();
    this.guard.end(how);
  }

  abort(reason?: unknown): void {
    this.stopWaiting();
    this.guard.abort(reason);
  }

  protected stopWaiting(): void {
    waitingOn(this.hooks).delete(this);
    clearTimeout(this.timer);
    this.aborting?.unsubscribe();
    this.ending = undefined;
  }

  private rest(): void {
    if (!this.ending || this.working > 0) return;
    clearTimeout(this.timer);
    if (this.last && this.unsettled.length === 0) return this.giveUp();
    this.timer = setTimeout(() => this.giveUp(), WAIT_MS);
    // It must not keep a script from exiting. Outside Node, a timer is a number.
    (this.timer as { unref?: () => void }).unref?.();
  }
}
