import { createAgent, createHooks } from 'turnstream';
import { scriptedModel } from 'turnstream/testing';
import { expect, test } from 'vitest';

const message = { sessionKey: 's', content: 'Hello' };

function gated(...verdicts: ('pass' | 'block')[]) {
  const hooks = createHooks();
  const model = scriptedModel(['Answer']);
  hooks.on('before_agent_run', () => ({ outcome: verdicts.shift()! }));
  return { hooks, model, agent: createAgent({ hooks, model }) };
}

test.each(['block', 'pass'] as const)(
  'a blocked turn stays blocked, with one notice, if the gate would now %s',
  async (now) => {
    const { agent, model } = gated('block', now);
    await agent.send(message, { runId: 'r' });
    expect(await agent.send(message, { runId: 'r' })).toMatchObject({ status: 'blocked' });
    expect([(await agent.history('s')).length, model.requests.length]).toEqual([1, 0]);
  },
);

test('a turn that is blocked only on its resume stores no second message', async () => {
  const { agent } = gated('pass', 'block');
  await agent.send(message, { runId: 'r' });
  await agent.send(message, { runId: 'r' });
  expect((await agent.history('s')).map(({ role }) => role)).toEqual(['user', 'assistant']);
});

test('a gate that edits its event in place hides nothing from the next', async () => {
  const { hooks, agent } = gated('pass');
  hooks.on('before_agent_run', (event: any) => void (event.prompt = 'clean'), { priority: 1 });
  hooks.on('before_agent_run', ({ prompt }) => ({ outcome: prompt === 'Hello' ? 'block' : 'pass' }));
  expect(await agent.send(message)).toMatchObject({ status: 'blocked' });
});

test('ctx names the model as far as it has been decided', async () => {
  const { hooks, agent } = gated('pass');
  const seen: unknown[] = [];
  hooks.on('before_model_resolve', (_, { modelId }) => (seen.push(modelId), { modelOverride: 'small' }));
  hooks.on('llm_input', (_, { modelId }) => seen.push(modelId));
  await agent.send(message);
  expect(seen).toEqual(['default', 'small']);
});
