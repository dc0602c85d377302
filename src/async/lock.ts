/** Runs promised work one piece at a time, in the order given. `Queue` does that for observables. */
export class Lock {
  /** Resolves once all the work given so far has ended, well or badly. */
  idle: Promise<unknown> = Promise.resolve();

  /** `work` never starts at once. If it fails, its caller is told, and the next piece still runs. */
  run<Value>(work: () => Value | PromiseLike<Value>): Promise<Value> {
    const done = this.idle.then(() => work());
    this.idle = done.catch(() => undefined);
    return done;
  }
}
