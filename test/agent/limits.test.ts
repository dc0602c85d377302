import { readFileSync } from 'node:fs';
import { NEVER, of, repeat } from 'rxjs';
import { marbles } from 'turnstream/testing';
import { describe, expect, it } from 'vitest';
import { DEFAULT_LIMITS } from '../../src/messages/limits.js';
import { after, calling, expectValid, rig, slowly, stalling, STOP, text, tool } from './rig.js';

const nested = (levels: number) => (levels === 0 ? 1 : { a: nested(levels - 1) });
const naming = (limit: string) => expect.stringContaining(`(limits.${limit})`);

describe('a message', () => {
  const image = (data) => ({ images: [{ data, mimeType: 'image/png' }] });
  it.each([
    ['messageChars', { content: 'abcd' }, { content: 'abcde' }],
    ['messageChars', { content: '', metadata: { a: 'b' } }, { content: '', metadata: { a: 'bcde' } }],
    ['imageChars', image('AAAA'), image('AAAAA')],
    ['nesting', { metadata: nested(4) }, { metadata: nested(5) }],
  ])('is taken at %s, and refused past it before any handler', async (limit, within, past) => {
    const t = rig(['Hi'], { limits: { [limit]: 4 } });
    const calls = t.watch('message_received');
    expect(await t.send('Hi', past)).toMatchObject({ status: 'rejected', reason: naming(limit) });
    expect(calls).toEqual([]);
    expect(await t.send('Hi', within)).toMatchObject({ status: 'replied' });
  });

  it('with circular metadata is refused', async () => {
    const metadata: any = {};
    metadata.self = metadata;
    expect(await rig().send('Hi', { metadata })).toMatchObject({ reason: naming('nesting') });
  });
});

describe('the queue', () => {
  it.each([
    ['queuedPerSession', { queuedPerSession: 1 }, 'sss'],
    ['queuedTotal', { queuedTotal: 1, concurrentTurns: 1 }, 'abc'],
  ])('refuses at %s, and takes turns again when there is room', (limit, limits, keys) =>
    marbles(({ flush }) => {
      const t = rig(() => slowly(5, 'Hi'), { limits });
      for (const sessionKey of keys) t.send('Hi', { sessionKey });
      expect(t.agent.load()).toMatchObject({ running: 1, queued: 1 });
      after(6).subscribe(() => t.send('Hi', { sessionKey: keys[2] }));
      flush();
      expect(t.outcomes().map(({ status, reason }) => reason ?? status)).toEqual([
        naming(limit),
        'replied',
        'replied',
        'replied',
      ]);
    }),
  );

  it('works concurrentTurns at once, and does not count one that waits for approval', () =>
    marbles(({ flush }) => {
      const t = rig([calling('echo'), slowly(5, 'B'), slowly(5, 'C'), 'A'], {
        limits: { concurrentTurns: 1 },
        approve: () => after(2, 'allow-once'),
      });
      t.hooks.on('before_tool_call', () => ({ requireApproval: { title: 'Run?' } }));
      for (const sessionKey of 'abc') t.send('Hi', { sessionKey });
      flush();
      // At 5 the approved turn goes ahead of the one that never had a slot.
      expect(t.told('turn_start').map(({ at }) => at)).toEqual([0, 0, 10]);
      expect(t.told('turn_end').map(({ sessionKey, at }) => `${sessionKey}${at}`)).toEqual(['b5', 'a10', 'c10']);
    }));

  it('refuses turns at voidHandlers, and drops no handler', () =>
    marbles(({ flush }) => {
      const t = rig(['One', 'Two'], { limits: { voidHandlers: 2 } });
      let started = 0;
      for (let count = 0; count < 3; count++) t.hooks.on('agent_end', () => (started++, after(5)));
      t.send();
      t.send();
      after(6).subscribe(() => t.send());
      flush();
      expect([t.outcomes().map(({ reason }) => reason), started]).toEqual([
        [undefined, naming('voidHandlers'), undefined],
        6,
      ]);
    }));
});

describe('a turn', () => {
  it('fails at steps, with every call answered', async () => {
    const t = rig(Array(9).fill(calling('echo')), { limits: { steps: 3 } });
    expect(await t.send()).toMatchObject({ status: 'failed', reason: naming('steps') });
    expect(t.model.requests).toHaveLength(3);
    expectValid(t.stored());
  });

  it('is cancelled at revisions', async () => {
    const t = rig(['1', '2', '3', '4', '5']);
    t.hooks.on('before_agent_finalize', () => ({ action: 'revise', reason: 'Again' }));
    expect(await t.send()).toMatchObject({ status: 'cancelled', reason: naming('revisions') });
    expect([t.model.requests.length, t.deliveries, t.stored().length]).toEqual([4, [], 1]);
  });

  it('leaves an endless model at replyChars', async () => {
    const t = rig([of(text('more ')).pipe(repeat())], { limits: { replyChars: 100 } });
    expect(await t.send()).toMatchObject({ status: 'failed', reason: naming('replyChars') });
  });

  it('does not run a call whose arguments pass nesting', async () => {
    const t = rig([calling('echo', nested(33)), 'Done']);
    await t.send();
    expect([t.ran, t.results()]).toEqual([[], [naming('nesting')]]);
  });

  it.each(['', 'x'])('cuts a result at toolResultChars, between whole characters', async (start) => {
    const t = rig([calling('echo', { say: start + '😀'.repeat(500) }), 'Done'], { limits: { toolResultChars: 100 } });
    await t.send();
    expect(t.results()[0]).toMatch(/^x?😀+\n\[Cut from 100\d characters \(limits.toolResultChars\)\]$/u);
    expect(t.results()[0].length).toBeLessThanOrEqual(100);
  });

  it.each([
    ['modelSilenceMs', [stalling()], {}],
    ['deliverMs', ['Hi'], { deliver: () => NEVER }],
    ['storeMs', ['Hi'], { store: { open: () => NEVER, read: () => [] } }],
  ])('fails at %s', (limit, script, options) =>
    marbles(({ flush }) => {
      const t = rig(script, options);
      t.send();
      flush();
      expect(t.told('turn_end')).toMatchObject([
        { at: DEFAULT_LIMITS[limit], outcome: { status: 'failed', reason: naming(limit) } },
      ]);
    }),
  );

  it('tells the model of a tool that passed toolMs, or its own timeoutMs, and aborts it', () =>
    marbles(({ flush }) => {
      const signals: AbortSignal[] = [];
      const hang = (_, { signal }) => (signals.push(signal), NEVER);
      const tools = { a: tool(hang), b: tool(hang, { timeoutMs: 7 }) };
      const t = rig([{ toolCalls: [{ name: 'a' }, { name: 'b' }] }, [STOP]], { tools });
      t.send();
      flush();
      expect(t.results()).toEqual([
        'The tool a timed out after 600000ms (limits.toolMs)',
        'The tool b timed out after 7ms (its timeoutMs)',
      ]);
      expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
    }));
});

it('docs/limits.md gives every limit with its default', () => {
  const page = readFileSync(new URL('../../docs/limits.md', import.meta.url), 'utf8');
  const rows = [...page.matchAll(/^\| `(\w+)` +\| ([\d,]+) /gm)];
  expect(Object.fromEntries(rows.map(([, name, value]) => [name, Number(value.replaceAll(',', ''))]))).toEqual(
    DEFAULT_LIMITS,
  );
});
