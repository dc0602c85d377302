import { afterEach, expect, it, vi } from 'vitest';
import { backoff, jitter } from '../../src/async/backoff.js';

afterEach(() => vi.restoreAllMocks());

it('doubles from the first pause, and stays at the longest however many failures follow', () => {
  const pauses = [1, 2, 3, 4, 5000].map((failures) => backoff({ first: 250, most: 1500 }, failures));
  expect(pauses).toEqual([250, 500, 1000, 1500, 1500]);
});

it('takes off between nothing and a quarter', () => {
  vi.spyOn(Math, 'random').mockReturnValueOnce(0).mockReturnValueOnce(0.9999999);
  expect([jitter(1000), jitter(1000)]).toEqual([1000, 750]);
});
