import { createAgent, createHooks } from 'turnstream';
import { marbles, scriptedModel } from 'turnstream/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';

test.each([
  ['time', '-a', '--a', { a: 1 }, { a: 1 }],
  ['value', 'a', 'a', { a: { list: [1] } }, { a: { list: [2] } }],
  ['missing field', 'a', 'a', { a: { x: 1 } }, { a: {} }],
  ['set', 'a', 'a', { a: new Set([1]) }, { a: new Set([2]) }],
  ['ending', 'a|', 'a#', { a: 1 }, { a: 1 }],
])('marbles fails on a different %s, and shows both sides', (_, actual, expected, values, expectedValues) => {
  expect(() =>
    marbles(({ cold, expectObservable }) =>
      expectObservable(cold<unknown>(actual, values)).toBe(expected, expectedValues),
    ),
  ).toThrow(/Expected:\n {2}\dms: .*\nActual:\n {2}\dms: /s);
});

test('marbles explains a handler that returns a promise', () => {
  const hooks = createHooks({ logger: { warn() {}, error() {} } });
  hooks.on('message_sending', async () => ({ content: 'x' }), { pluginId: 'signer' });
  const run = () =>
    marbles(({ cold }) =>
      cold('a', { a: { to: '', content: '' } })
        .pipe(hooks.stage('message_sending'))
        .subscribe(),
    );
  expect(run).toThrow(/message_sending handler from signer returned a promise, and virtual time cannot wait/);
});

test('a scripted model keeps its requests, and says when its script has run out', async () => {
  const model = scriptedModel([{ text: ['a', 'b'] }]);
  const agent = createAgent({ model });
  expect(await agent.send({ sessionKey: 's', content: 'one' })).toMatchObject({ content: 'ab' });
  expect((await agent.send({ sessionKey: 's', content: 'two' })).reason).toMatch(
    /called 2 times, but its script has 1 steps/,
  );
  expect(model.requests.map(({ messages }) => messages.length)).toEqual([1, 3]);
});

test('a scripted call runs with a long number, since no parser has read it', async () => {
  const ran: unknown[] = [];
  const tip = {
    description: 'Tips',
    parameters: z.object({ share: z.number() }),
    execute: (params) => ran.push(params),
  };
  const model = scriptedModel([{ toolCalls: [{ name: 'tip', arguments: { share: 1 / 3 } }] }, 'Done']);
  await createAgent({ model, tools: { tip } }).send({ sessionKey: 's', content: 'Tip a third' });
  expect(ran).toEqual([{ share: 1 / 3 }]);
});
