import { afterEach, expect, it, vi } from 'vitest';
import { retryAfterMs } from '../../src/http/retry-after.js';

afterEach(() => vi.useRealTimers());

it.each<[Record<string, string>, number | undefined]>([
  [{}, undefined],
  [{ 'retry-after': 'soon' }, undefined],
  [{ 'retry-after': '0' }, 0],
  [{ 'retry-after': '-3' }, 0],
  [{ 'retry-after': '1.5' }, 1500],
  [{ 'retry-after': 'Thu, 01 Jan 2026 00:00:07 GMT' }, 7000],
  [{ 'retry-after': 'Wed, 31 Dec 2025 00:00:00 GMT' }, 0],
  [{ 'retry-after': '1', 'retry-after-ms': '20' }, 20],
])('reads %j as %s', (headers, ms) => {
  vi.useFakeTimers({ now: Date.UTC(2026, 0, 1) });
  expect(retryAfterMs((name) => headers[name])).toBe(ms);
});
