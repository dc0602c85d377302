import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { absences, findings } from '../../src/inspector/page/explain.js';
import { layOut } from '../../src/inspector/page/layout.js';
import { wordDiff } from '../../src/inspector/page/word-diff.js';
import { shell, watched } from './support.js';

describe('why a handler did not run', () => {
  const claim = ['inbound_claim', { handled: true }];
  const gate = ['before_agent_run', { outcome: 'block', reason: 'no' }];
  const spawn = 'call sessions_spawn {"task":"hello"}';

  test.each([
    ['before_tool_call', 'hello', [], 'No tool was called'],
    ['subagent_spawned', 'hello', [], 'No subagent was started'],
    ['before_compaction', 'hello', [], 'Nothing was compacted'],
    ['gateway_start', 'hello', [], 'It fires outside turns'],
    ['llm_input', 'hello', claim, 'The turn ended first: other claimed the message at inbound_claim'],
    ['message_sending', 'hello', claim, 'The turn ended first: other claimed the message at inbound_claim'],
    ['llm_output', 'hello', gate, 'The turn ended first: other vetoed before_agent_run'],
    [
      'llm_input',
      'hello',
      ['before_message_write', { block: true }],
      'The turn ended first: other vetoed before_message_write',
    ],
    ['message_sent', 'hello', ['message_sending', { cancel: true }], 'Nothing was sent: other vetoed message_sending'],
    ['before_tool_result', shell('ls'), ['before_tool_call', { block: true }], 'No tool ran to its end'],
    ['message_sent', spawn, [], 'A subagent’s text goes to its parent, and is not sent'],
  ])('%s, after %j and %j', async (hook: any, content, [otherHook, answer]: any, why) => {
    const { hooks, say, run } = watched();
    hooks.on(hook, () => undefined, { pluginId: 'mine' });
    if (otherHook) hooks.on(otherHook, () => answer, { pluginId: 'other' });
    await say(content);
    expect(absences(run())).toMatchObject([{ why, handlers: [{ pluginId: 'mine', hook }] }]);
  });
});

test('findings put a guard that failed closed first, and leave out a matcher’s skip', async () => {
  const { hooks, say, run } = watched();
  hooks.on('before_prompt_build', () => ({ prependContext: 'Hi' }), { pluginId: 'context' });
  hooks.on('before_tool_call', () => undefined, { pluginId: 'unmatched', matcher: ['weather'] });
  hooks.on('before_tool_call', () => Promise.reject(new Error('down')), { pluginId: 'guard' });
  hooks.on('before_tool_call', () => undefined, { pluginId: 'mine' });
  await say(shell('ls'));
  expect(findings(run()).map(({ pluginId }) => pluginId)).toEqual(['guard', 'mine', 'context']);
});

describe('layout', () => {
  const moment = fc.record({
    hook: fc.constantFrom('a', 'b', 'c'),
    at: fc.nat(3),
    took: fc.constantFrom(0, 1, 60_000),
  });
  const marksOf = (given): any[] =>
    given.map(({ hook, at, took }, index) => ({
      kind: 'handler',
      hook,
      start: { at, step: 2 * index },
      end: { at: at + took, step: 2 * index + 1 },
    }));

  test('time never runs backwards, and the marbles of a row never overlap', () => {
    const property = fc.property(fc.array(moment, { maxLength: 60, size: 'max' }), (given) => {
      const { rows, marks, x, width } = layOut(marksOf(given), 0, 3, 500);
      const gaps = (list) => list.slice(1).map(({ start }, at) => x(start) - x(list[at].start));
      expect(Math.min(...gaps(marks))).toBeGreaterThan(0);
      expect(Math.min(...rows.flatMap((row) => gaps(row.marks)))).toBeGreaterThan(19.9);
      expect(marks.filter(({ start }) => !(x(start) >= 0 && x(start) <= width))).toEqual([]);
    });
    fc.assert(property, { seed: 6 });
  });

  test('calls of one tool share a row unless they overlap, and the longer has the longer bar', () => {
    const call = (from, to): any => ({
      kind: 'tool',
      name: 'shell',
      start: { at: from, step: 0 },
      end: { at: to, step: 1 },
    });
    const calls = [call(0, 100), call(50, 80), call(200, 1_000)];
    const { rows, x } = layOut(calls, 0, 1_000, 500);
    expect(rows.map(({ marks }) => marks)).toEqual([[calls[0], calls[2]], [calls[1]]]);
    const [medium, short, long] = calls.map(({ start, end }) => x(end) - x(start));
    expect([short! < medium!, medium! < long!]).toEqual([true, true]);
  });
});

describe('wordDiff', () => {
  const text = (pieces, keep: (piece) => boolean = () => true) =>
    pieces.flatMap((piece) => (keep(piece) ? piece.text : [])).join('');

  test('marks the words that differ', () => {
    const sides = wordDiff('pay 4111 now, Åse', 'pay [card] now, Øyvind');
    expect(sides.map((side) => side.filter(({ differs }) => differs).map(({ text }) => text))).toEqual([
      ['4111', 'Åse'],
      ['[card]', 'Øyvind'],
    ]);
  });

  test('each side adds up to its text, and what is unmarked is the same on both', () => {
    const words = fc.string({ unit: fc.constantFrom('a', 'b', ' ', '\n', '.', '😀', '\ud800') });
    const property = fc.property(words, words, (a, b) => {
      const [before, after] = wordDiff(a, b);
      expect([text(before), text(after)]).toEqual([a, b]);
      expect(text(before, ({ differs }) => !differs)).toBe(text(after, ({ differs }) => !differs));
    });
    fc.assert(property, { seed: 6 });
  });
});
