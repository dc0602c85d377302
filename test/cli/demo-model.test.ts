import { expect, it } from 'vitest';
import { z } from 'zod';
import { createAgent } from '../../src/index.js';
import { demoModel } from '../../src/models/demo-model.js';

function demo() {
  const weather = { description: '', parameters: z.object({ city: z.string() }), execute: ({ city }) => `${city}: 9` };
  const agent = createAgent({ model: demoModel, tools: { weather } });
  return { agent, say: async (content) => (await agent.send({ sessionKey: 's', content })).content };
}

it('calls the tools that lines ask for, and reports their results', async () => {
  expect(await demo().say('Context.\n\ncall weather {"city":"Oslo"}\ncall weather {"city":"Rome"}')).toBe(
    'The tool weather said: Oslo: 9\nThe tool weather said: Rome: 9',
  );
});

it('reports a failed call and a tool that it lacks, and takes prose for prose', async () => {
  const { say } = demo();
  expect(await say('call weather {"city"')).toMatch(/^The tool weather failed: .*JSON/);
  expect(await say('call bash')).toBe('I have no tool called bash. I was offered: weather.');
  expect(await say('Call me Ishmael')).toMatch(/^I am demo.*You said: Call me Ishmael$/);
});

it('writes a summary when the history is compacted', async () => {
  const { agent, say } = demo();
  await say('One');
  await say('Two');
  await say('Three');
  expect(await agent.compact('s')).toEqual({ compacted: true });
  expect((await agent.history('s'))[0].summary).toMatch(/^Earlier, the user said: One \| Two/);
});
