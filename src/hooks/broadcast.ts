import { Observable, Subscriber, type Observer, type Operator, type Subscription } from 'rxjs';
import { runDetached } from '../async/detached.js';
import { messageOf } from '../errors/errors.js';
import type { Logger } from '../../operators/types.js';

/* eslint-disable @typescript-eslint/no-deprecated -- `lift` is how RxJS 7 lets a subclass survive `pipe` */

/** RxJS turns a subscriber's exception into an uncaught error, which ends the process. This reports it instead. */
class Shielded<Value> extends Observable<Value> {
  constructor(
    private readonly report: (error: unknown) => void,
    subscribe?: (subscriber: Subscriber<Value>) => () => void,
  ) {
    super(subscribe);
  }

  override lift<Next>(operator?: Operator<Value, Next>): Observable<Next> {
    return Object.assign(new Shielded<Next>(this.report), { source: this, operator });
  }

  override subscribe(
    next?: Partial<Observer<Value>> | ((value: Value) => void) | null,
    error?: ((error: unknown) => void) | null,
    complete?: (() => void) | null,
  ): Subscription {
    if (next instanceof Subscriber) return super.subscribe(next);
    const observer = next && typeof next === 'object' ? next : { next, error, complete };
    const shield =
      <Argument>(call: (argument: Argument) => unknown) =>
      (argument: Argument): void => {
        try {
          const returned = call(argument);
          if (returned instanceof Promise) returned.catch(this.report);
        } catch (thrown) {
          this.report(thrown);
        }
      };
    return super.subscribe({
      next: shield((value: Value) => observer.next?.(value)),
      error: shield((cause: unknown) => (observer.error ? observer.error(cause) : this.report(cause))),
      complete: () => shield(() => observer.complete?.())(undefined),
    });
  }
}

type Listener<Value> = (value: Value) => void;

/** A hot stream that no subscriber can disturb: all see one order, even when one of them causes an emission. */
export class Broadcast<Value> {
  readonly stream: Observable<Value>;
  private subscribers: readonly Subscriber<Value>[] = [];
  private backlog: (readonly [Value, Listener<Value> | undefined])[] = [];
  private emitting = false;
  private ended = false;

  constructor(
    private readonly name: string,
    private readonly logger: Logger,
  ) {
    const report = (error: unknown): void => logger.error(`A subscriber to ${name} failed: ${messageOf(error)}`);
    this.stream = new Shielded<Value>(report, (subscriber) => {
      if (this.ended) subscriber.complete();
      this.subscribers = [...this.subscribers, subscriber];
      return () => (this.subscribers = this.subscribers.filter((other) => other !== subscriber));
    });
  }

  get observed(): boolean {
    return this.subscribers.length > 0;
  }

  /** `also` hears the value last, in the same order as everyone else. */
  emit(value: Value, also?: Listener<Value>): void {
    if (this.emitting) return void this.backlog.push([value, also]);
    this.emitting = true;
    this.tell(value, also);
    if (this.backlog.length > 0) {
      for (const [later, listener] of this.backlog) this.tell(later, listener);
      this.backlog = [];
    }
    this.emitting = false;
    if (this.ended) this.end();
  }

  end(): void {
    this.ended = true;
    if (this.emitting) return;
    for (const subscriber of this.subscribers)
      runDetached(`A subscriber to ${this.name}`, this.logger, () => subscriber.complete());
  }

  private tell(value: Value, also: Listener<Value> | undefined): void {
    for (const subscriber of this.subscribers) subscriber.next(value);
    also?.(value);
  }
}
