import type { Bookmark, ChatMessage } from 'turnstream/gateway';
import { expect, it, onTestFinished, vi } from 'vitest';
import { CatchUp } from '../../src/gateway/chats/catch-up.js';

const [MINUTE, HOUR, NOW] = [60_000, 3_600_000, 1_800_000_000_000];

const said = (id: string, sentAt: number) => ({ id, sentAt, chat: 'a' }) as ChatMessage;

function rig(given: Bookmark[], written: ChatMessage[] = [], allowFrom: string[] = []) {
  vi.useFakeTimers({ now: NOW });
  const connection = new AbortController();
  onTestFinished(() => (connection.abort(), void vi.useRealTimers()));
  const marks = new Map(given.map(({ chat, at }) => [chat, at]));
  const [taken, warnings]: string[][] = [[], []];
  const faults = { read: (): unknown => undefined, take: (): unknown => undefined };
  const catchUp = new CatchUp({
    chat: { name: 'own', people: [], hears: (id) => allowFrom.includes(id) } as never,
    history: {
      chats: async function* () {
        yield 'a';
      },
      async *messages(asked) {
        await faults.read();
        yield* written.filter(({ chat }) => chat === asked);
      },
    },
    bookmarks: {
      list: async () => [...marks].map(([chat, at]) => ({ chat, at })),
      advance: async (_name, { chat, at }) => void marks.set(chat, Math.max(at, marks.get(chat) ?? 0)),
      prune: async () => undefined,
    },
    signal: connection.signal,
    isForUs: () => true,
    take: async ({ id }) => void (await faults.take(), taken!.push(id)),
    warn: (line) => warnings!.push(line),
  });
  return { catchUp, connection, marks, taken, warnings, faults, pass: (ms = 0) => vi.advanceTimersByTimeAsync(ms) };
}

it('owes nothing from before it first listened', async () => {
  const { catchUp, marks, taken, pass } = rig([], [said('old', NOW - 1)]);
  catchUp.start();
  await pass();
  expect([taken, marks.get(undefined)]).toEqual([[], NOW]);
});

it('goes back a day at most, and says so', async () => {
  const written = [said('stale', NOW - 25 * HOUR), said('fresh', NOW - 23 * HOUR)];
  const { catchUp, taken, warnings, pass } = rig([{ at: NOW - 48 * HOUR }], written);
  catchUp.start();
  await pass();
  expect([taken, warnings]).toEqual([['fresh'], ["The channel own catches up only on the last day's messages"]]);
});

it('keeps the channel’s bookmark two minutes behind, also across a sleep, and stops with the connection', async () => {
  const { catchUp, connection, marks, pass } = rig([{ at: NOW - HOUR }]);
  catchUp.start();
  await pass(5 * MINUTE);
  expect(marks.get(undefined)).toBe(NOW + 3 * MINUTE);
  vi.setSystemTime(NOW + HOUR);
  await pass(2 * MINUTE);
  connection.abort();
  await pass(HOUR);
  expect(marks.get(undefined)).toBe(NOW + 5 * MINUTE);
});

it('reads no history for a chat that is first heard long after the start', async () => {
  const written: ChatMessage[] = [];
  const { catchUp, taken, pass } = rig([{ at: NOW }], written);
  catchUp.start();
  await pass(HOUR);
  written.push({ ...said('from before the sender was allowed', NOW + MINUTE), chat: 'b' });
  await catchUp.take({ ...said('live', NOW + HOUR), chat: 'b' });
  expect(taken).toEqual(['live']);
});

const stranger = (id: string, sentAt: number) => ({ ...said(id, sentAt), chat: 'b' });

it.each([
  [5, ['missed', 'live']],
  [25, ['live']],
])('reads the last day of a stranger who writes again after %i hours', async (hours, answered) => {
  const written = [stranger('before the first start', NOW - 2 * HOUR), stranger('missed', NOW - 1)];
  const { catchUp, taken, pass } = rig([{ at: NOW - HOUR }], written, ['*']);
  catchUp.start();
  await pass(HOUR);
  // A new pass has only the bookmarks, as after a restart.
  catchUp.start();
  await pass((hours - 1) * HOUR);
  await catchUp.take(stranger('live', Date.now()));
  expect(taken).toEqual(answered);
});

it.each([false, true])('owes a stranger nothing from before strangers were heard (restart: %s)', async (restarts) => {
  const allowFrom: string[] = [];
  const { catchUp, taken, pass } = rig([{ at: NOW }], [stranger('ignored', NOW + MINUTE)], allowFrom);
  catchUp.start();
  await pass(HOUR);
  allowFrom.push('*');
  await pass(HOUR);
  if (restarts) catchUp.start();
  await catchUp.take(stranger('live', Date.now()));
  expect(taken).toEqual(['live']);
});

it('moves no bookmark past what it could not read, and reads that later', async () => {
  const { catchUp, marks, taken, faults, pass } = rig([{ at: NOW - HOUR }], [said('missed', NOW - 1)]);
  faults.read = () => Promise.reject(new Error('Down'));
  catchUp.start();
  await catchUp.take(said('live', NOW));
  await pass(5 * MINUTE);
  expect(Math.max(...marks.values())).toBe(NOW - HOUR);
  faults.read = () => undefined;
  await pass(2 * MINUTE);
  expect(taken).toEqual(['live', 'missed']);
  expect(marks.get(undefined)).toBeGreaterThan(NOW);
});

it('moves no bookmark past a message that is not stored yet, or was refused', async () => {
  const written: ChatMessage[] = [];
  const { catchUp, marks, taken, faults, pass } = rig([{ at: NOW }], written);
  catchUp.start();
  await pass();
  written.push(said('held', NOW + 1));
  faults.take = () => new Promise((_resolve, reject) => setTimeout(reject, 9.5 * MINUTE, new Error('Full')));
  const refused = catchUp.take(written[0]!).catch(String);
  await pass(9.5 * MINUTE);
  faults.take = () => undefined;
  await catchUp.take(said('later', NOW + 2));
  await pass();
  expect([await refused, Math.max(...marks.values())]).toEqual(['Error: Full', NOW]);
  await pass(MINUTE);
  expect(taken).toEqual(['later', 'held']);
});

it('lets a new message pass a history that is slow, without moving its chat’s bookmark', async () => {
  const { catchUp, marks, taken, faults, pass } = rig([{ at: NOW - HOUR }], [said('missed', NOW - 1)]);
  faults.read = () => new Promise((resolve) => setTimeout(resolve, 30_000));
  catchUp.start();
  void catchUp.take(said('live', NOW));
  await pass(2000);
  expect([taken, marks.get('a')]).toEqual([['live'], undefined]);
  await pass(30_000);
  expect([taken, marks.get('a')]).toEqual([['live', 'missed'], NOW]);
});
