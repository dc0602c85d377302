import { isObservable, Observable, Subscriber, type OperatorFunction } from 'rxjs';

/* eslint-disable @typescript-eslint/no-deprecated -- a subscriber's constructor is how RxJS 7 ties it to the next */

type Project<Input, Output> = (value: Input) => Output | Observable<Output>;

class Inner<Output> extends Subscriber<Output> {
  constructor(
    destination: Subscriber<Output>,
    private readonly outer: { ended(): void },
  ) {
    super(destination);
  }

  protected override _complete(): void {
    this.outer.ended();
    this.unsubscribe();
  }
}

class Outer<Input, Output> extends Subscriber<Input> {
  /** The source, and each inner observable. */
  private unended = 1;

  constructor(
    private readonly output: Subscriber<Output>,
    private readonly project: Project<Input, Output>,
  ) {
    super(output);
  }

  ended(): void {
    if (--this.unended === 0) this.output.complete();
  }

  protected override _next(value: Input): void {
    try {
      const next = this.project(value);
      if (!isObservable(next)) return this.output.next(next);
      this.unended++;
      next.subscribe(new Inner(this.output, this));
    } catch (error) {
      this.output.error(error);
    }
  }

  protected override _complete(): void {
    this.ended();
    this.unsubscribe();
  }
}

/**
 * `mergeMap`, for the steps that stay subscribed while a turn waits. The stock one holds 1.5 KB, and ten of them would
 * be over half of a waiting turn's heap. `project` may also give a plain value.
 */
export const andThen =
  <Input, Output>(project: Project<Input, Output>): OperatorFunction<Input, Output> =>
  (source) =>
    new Observable((subscriber) => void source.subscribe(new Outer(subscriber, project)));

/** Gives what `next` gives, at once if there is nothing to wait for. Most waits of most turns are of that kind. */
export const after = <Output>(
  wait$: Observable<unknown> | undefined,
  next: () => Output | Observable<Output>,
): Output | Observable<Output> => (wait$ ? wait$.pipe(andThen(next)) : next());
