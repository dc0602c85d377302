import { TestScheduler, type RunHelpers } from 'rxjs/testing';
import { differenceOf, type Frame } from './compare.js';
import { replace } from '../async/replace.js';
import { Clock } from './virtual-time/clock.js';
import { install } from './virtual-time/install.js';
import { realTasks, watchRealWork } from './virtual-time/real-work.js';
import { ClockScheduler } from './virtual-time/scheduler.js';

/** The helpers of RxJS's `TestScheduler`, without `animate`. */
export interface AsyncHelpers extends Omit<RunHelpers, 'flush' | 'animate'> {
  /** Resolves when no timer is left, for a test that has more to check then. */
  readonly flush: () => Promise<void>;
}

const MAX_TIMERS = 100_000;

const OVERLAP =
  'Another marblesAsync is still running, and there is one clock for the process. ' +
  'Await each call, and do not run these tests concurrently.';
const STUCK =
  'The test is waiting for a promise, and no timer is left that could settle it. ' +
  'It may wait for real I/O, or for a timer that was set or saved before marblesAsync began.';
const endless = (ms: number): string =>
  `Timers were still firing after ${MAX_TIMERS} of them, at ${ms}ms. ` +
  "End what repeats, or unsubscribe from it: expectObservable(ticks$, '^ 1s !').";
const realWork = (kind: string): string =>
  `The test used ${kind}, and virtual time cannot wait for that. ` +
  'Give the code a stand-in, such as an async function that awaits setTimeout, and import modules before the test.';

let running = false;

/** Runs the test and the clock side by side, until both have ended. Rejects if they cannot. */
async function play(clock: Clock, test: (helpers: AsyncHelpers) => unknown, fail: (error: unknown) => void) {
  const scheduler = new ClockScheduler(clock, (actual: Frame[], expected: Frame[]) => {
    const difference = differenceOf(actual, expected);
    if (difference) fail(difference);
  });
  const flushes: (() => void)[] = [];
  const helpers: AsyncHelpers = {
    cold: scheduler.createColdObservable.bind(scheduler),
    hot: scheduler.createHotObservable.bind(scheduler),
    time: scheduler.createTime.bind(scheduler),
    expectObservable: scheduler.expectObservable.bind(scheduler),
    expectSubscriptions: scheduler.expectSubscriptions.bind(scheduler),
    flush: () => new Promise((resolve) => flushes.push(resolve)),
  };
  const seen: { ended?: true; realWork?: string } = {};
  const watch = watchRealWork((kind) => (seen.realWork ??= kind));
  const tasks = realTasks();
  try {
    void new Promise((resolve) => resolve(watch.run(() => test(helpers)))).catch(fail).then(() => (seen.ended = true));
    for (let fired = 0; ; fired++) {
      await tasks.next();
      if (seen.realWork) throw new Error(realWork(seen.realWork));
      if (fired > MAX_TIMERS) throw new Error(endless(clock.now));
      watch.run(() => scheduler.startHotObservables());
      if (clock.idle && flushes.length === 0) break;
      try {
        if (clock.idle) flushes.shift()?.();
        else clock.step();
      } catch (error) {
        fail(error);
      }
    }
    if (!seen.ended) throw new Error(STUCK);
    scheduler.flush();
  } finally {
    tasks.close();
    watch.stop();
  }
}

/**
 * `marbles` for code that makes promises. Virtual time starts at 0, and moves on only when no promise can settle, so an
 * `await` takes none. Expected marbles always count from 0. The process has one clock, so await each call.
 *
 * Until the test ends, these run on it: `setTimeout`, `setInterval` and `setImmediate` (also those of `node:timers` and
 * `node:timers/promises`), `AbortSignal.timeout`, `Date` and `performance.now`.
 *
 * It rejects if an expectation fails, if the test awaits a promise that no timer can settle, or if timers still fire
 * after 100,000 of them. On Node it also rejects if the test opens a file, a connection or a process, so import modules
 * first.
 *
 * `test` may be `async`. Three kinds of wait go unnoticed, and the clock runs on without them: a connection that is
 * already open, Web Crypto, and a timer function that was saved before the test, as by `promisify(setTimeout)` at the
 * top of a module.
 *
 * @example
 * await marblesAsync(({ expectObservable }) => {
 *   const agent = createAgent({ model: async function* () { await sleep(2000); yield* chunks; } });
 *   expectObservable(agent.ask('Hi').pipe(map(({ status }) => status))).toBe('2s (r|)', { r: 'replied' });
 * });
 */
export async function marblesAsync(test: (helpers: AsyncHelpers) => unknown): Promise<void> {
  if (running) throw new Error(OVERLAP);
  const failures: unknown[] = [];
  const clock = new Clock();
  const undo = [install(clock), replace(TestScheduler, { frameTimeFactor: 1 })];
  running = true;
  try {
    await play(clock, test, (error) => failures.push(error));
  } catch (error) {
    // An earlier failure is the likely cause.
    failures.push(error);
  } finally {
    running = false;
    for (const restore of undo) restore();
  }
  if (failures.length > 0) throw failures[0];
}
