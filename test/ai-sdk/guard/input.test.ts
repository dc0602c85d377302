import { maskInput } from 'turnstream/ai-sdk';
import { redact } from 'turnstream/plugins';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { app, call, CARD, PAIR } from './rig.js';

const KIM = { sessionKey: 's', senderId: 'kim' };
const user = (content: string) => ({ role: 'user', content });

describe.each(PAIR)('maskInput with $way', (way) => {
  const start = (script) =>
    app(way, script, { plugins: [redact()], refund: { inputSchema: z.object({ to: z.string() }) } });

  it('gives a text to store, whose values the gate sees and a tool gets in a later turn', async () => {
    const script: unknown[] = ['Noted'];
    const t = start(script);
    const gate = t.spy('before_agent_run');
    const stored = await maskInput(t.hooks, `kim@acme.test has ${CARD}`, KIM);
    expect(stored).toMatch(/^\[redacted email \w+\] has \[redacted card \w+\]$/);
    await t.run({ ctx: KIM, messages: [user(stored)] });
    script.push(call({ to: stored.split(' has ')[0] }), 'Done');
    await t.run({ ctx: KIM, messages: [user('Pay')] });
    expect(gate.mock.calls[0][0].content).toBe(`kim@acme.test has ${CARD}`);
    expect(t.ran()).toEqual([{ to: 'kim@acme.test' }]);
  });

  it('gives nothing to another sender who copies the placeholder', async () => {
    const script: unknown[] = [];
    const t = start(script);
    const gate = t.spy('before_agent_run');
    const ctx = { ...KIM, senderId: 'lee' };
    const to = await maskInput(t.hooks, await maskInput(t.hooks, 'kim@acme.test', KIM), ctx);
    script.push(call({ to }), 'Done');
    await t.run({ ctx, messages: [user(to)] });
    expect([gate.mock.calls[0][0].content, t.ran()]).toEqual([to, []]);
  });

  it.each(['before', 'after'])('keeps a blocked message from the model, if it was masked %s its turn', async (when) => {
    const t = start(['Hello']);
    t.spy('before_agent_run', ({ content }) =>
      content.includes(CARD) ? { outcome: 'block', reason: 'A card' } : undefined,
    );
    const mask = () => maskInput(t.hooks, `Charge ${CARD}`, KIM);
    await t.run({ ctx: KIM, messages: [user(when === 'before' ? await mask() : `Charge ${CARD}`)] });
    await t.run({ ctx: KIM, messages: [user(await mask()), user('Hi')] });
    expect(t.requests().map(({ prompt }) => prompt[0].content[0].text)).toEqual([
      expect.stringContaining('was blocked'),
    ]);
  });

  it('needs a text and a session', async () => {
    const { hooks } = start([]);
    await expect(maskInput(hooks, [] as any, KIM)).rejects.toThrow('the text of a message');
    await expect(maskInput(hooks, 'Hi', {} as any)).rejects.toThrow('sessionKey');
  });
});

it.each(PAIR)('does not trust a prompt that a tool has worded, in $way', async (way) => {
  const ctx = { sessionKey: 's' };
  const execute = async ({ cents }) => (await t.run({ ctx, prompt: `Pay ${cents} to Lee` })).text;
  const t = app(way, [call(), 'Paid', 'Done', 'Bye'], { refund: { execute } });
  const gate = t.spy('before_agent_run');
  await t.run({ ctx });
  await t.run({ ctx, prompt: 'Thanks' });
  expect(gate.mock.calls.map(([{ content }, { trusted }]) => [content, trusted])).toEqual([
    ['Refund me', true],
    ['Pay 500 to Lee', false],
    ['Thanks', true],
  ]);
});
