import { afterEach, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { createThrottle } from '../../src/gateway/http/auth.js';
import type { Job } from '../../src/gateway/queue/backend.js';
import { Burst } from '../../src/gateway/queue/burst.js';
import { heartbeats } from '../../src/gateway/upkeep/heartbeat.js';
import type { Jobs } from '../../src/gateway/queue/jobs.js';
import { outageLog } from '../../src/errors/outage-log.js';
import { pruning } from '../../src/gateway/upkeep/housekeeping.js';
import { recordingLogger } from '../support/logger.js';

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
const START = Date.UTC(2026, 0, 1);

beforeEach(() => void vi.useFakeTimers({ now: START }));
afterEach(() => void vi.useRealTimers());

/** Moves the clock and not the timers, as setting it or a suspension does. */
const jump = (ms: number) => vi.setSystemTime(Date.now() + ms);
const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);

/** Gateways on one inbox, which takes a key once. `turns` has the real time of each turn, in intervals. */
function cluster(everyMs: number) {
  const began = performance.now();
  const runs = new Map<string | undefined, string>();
  const turns: number[] = [];
  const jobs = {
    backend: { inbox: { status: () => Promise.resolve({ settledAt: 0 }) } },
    onFault: (error: unknown) => expect.unreachable(String(error)),
    add([{ idempotencyKey, runId }]: [Job]) {
      if (!runs.has(idempotencyKey)) {
        runs.set(idempotencyKey, runId);
        turns.push((performance.now() - began) / everyMs);
      }
      return Promise.resolve([runs.get(idempotencyKey)]);
    },
  } as unknown as Jobs;
  function join() {
    const beating = heartbeats(jobs, () => ({ everyMs })).subscribe();
    onTestFinished(() => beating.unsubscribe());
  }
  join();
  return { turns, join };
}

const upTo = (last: number) => Array.from({ length: last }, (_, at) => at + 1);

describe('heartbeats', () => {
  it.each([
    [HOUR, SECOND],
    [-HOUR, SECOND],
    [HOUR, 10 * MINUTE],
    [-HOUR, 10 * MINUTE],
  ])('keep their pace when the clock is off by %i ms for 2 s, at an interval of %i ms', async (off, everyMs) => {
    const { turns } = cluster(everyMs);
    await pass(2 * everyMs - SECOND / 2);
    jump(off);
    await pass(2 * SECOND);
    jump(-off);
    await pass(10 * everyMs - 1.5 * SECOND);
    expect(turns).toEqual(upTo(12));
  });

  it('go on, once for all gateways, through hours that the clock has shown before', async () => {
    const { turns, join } = cluster(10 * MINUTE);
    join();
    await pass(HOUR + MINUTE);
    jump(-HOUR);
    await pass(HOUR);
    jump(-HOUR);
    join();
    await pass(2 * HOUR);
    expect(turns).toEqual(upTo(24));
  });

  it('are not repeated when the clock is set back to just before the last', async () => {
    const { turns } = cluster(HOUR);
    await pass(HOUR + MINUTE);
    jump(-6 * MINUTE);
    await pass(HOUR + 5 * MINUTE);
    expect(turns).toEqual([1, 2.1]);
  });

  it('share their keys with a new gateway after the clock was ahead for long, and lose none later', async () => {
    const { turns, join } = cluster(10 * MINUTE);
    jump(HOUR);
    await pass(25 * MINUTE);
    jump(-HOUR);
    join();
    await pass(95 * MINUTE);
    expect(turns.filter((at) => at >= 1)).toEqual(upTo(12));
  });

  it('make up for a suspension with one turn, soon, and are then on the hour again', async () => {
    const { turns } = cluster(HOUR);
    await pass(MINUTE);
    jump(8.5 * HOUR);
    await pass(MINUTE);
    expect(turns).toHaveLength(1);
    await pass(2 * HOUR);
    expect(turns.slice(1)).toEqual([0.5, 1.5]);
  });
});

it.each([HOUR, -HOUR])('a lockout lasts a minute, though the clock moves by %i ms', async (off) => {
  const throttle = createThrottle();
  for (let failures = 0; failures < 20; failures++) throttle.refuse('a');
  jump(off);
  expect(throttle.refuse('a').headers.get('retry-after')).toBe('60');
  await pass(MINUTE);
  expect(throttle.refuse('a').status).toBe(401);
});

it('a burst ends, though the clock is set back', async () => {
  const burst = new Burst();
  for (let requests = 0; requests < 40; requests++) burst.noteRequest();
  expect(burst.share(10)).toBe(1);
  jump(-HOUR);
  await pass(SECOND);
  expect(burst.share(10)).toBe(10);
});

it('a fault that goes on is logged again, though the clock is set back', async () => {
  const error = vi.fn();
  const log = outageLog({ ...recordingLogger(), error });
  log(new Error('full'));
  jump(-HOUR);
  log(new Error('full'));
  await pass(MINUTE);
  log(new Error('full'));
  expect(error).toHaveBeenCalledTimes(2);
});

it('no run is pruned early while the clock is briefly ahead, and one that stays ahead is believed', async () => {
  const cutoffs: number[] = [];
  const prune = async (before: number) => void cutoffs.push((before + HOUR - START) / MINUTE);
  const chore = pruning({ prune }, HOUR, expect.unreachable as never).subscribe();
  onTestFinished(() => chore.unsubscribe());
  await pass(MINUTE - SECOND);
  jump(24 * HOUR);
  await pass(2 * SECOND);
  jump(-24 * HOUR);
  await pass(MINUTE);
  jump(HOUR);
  await pass(2 * MINUTE);
  expect(cutoffs).toEqual([0, 1, 2, 3, 64]);
});
