import { setImmediate as tick } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { Lock } from '../../src/async/lock.js';

it('starts each piece of work after the one before has ended, even if that failed', async () => {
  const lock = new Lock();
  const seen: string[] = [];
  const failing = lock.run(async () => {
    await tick();
    seen.push('first');
    throw new Error('broken');
  });
  const next = lock.run(() => seen.push('second'));
  await expect(failing).rejects.toThrow('broken');
  expect([await next, seen]).toEqual([2, ['first', 'second']]);
});

it('is idle once the work given so far has ended, without passing on its failure', async () => {
  const lock = new Lock();
  let ended = false;
  void lock.run(async () => {
    await tick();
    ended = true;
    throw new Error('broken');
  });
  await lock.idle;
  expect(ended).toBe(true);
});
