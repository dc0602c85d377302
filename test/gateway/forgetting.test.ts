import { expect, it, vi } from 'vitest';
import { forgetIdle } from '../../src/gateway/upkeep/housekeeping.js';
import { onForget } from '../../src/hooks/forgetting.js';
import { eventually, receiver, SENDER, sharedBackends, startGateway } from './support.js';

it('a wake that names no session reads nothing of the owner’s conversation', async () => {
  const team = await receiver();
  const { say, json, model } = await startGateway({
    script: ['PLUM', 'Seen'],
    channels: { team: { url: team.baseUrl } },
  });
  await say('What is my secret?', 'agent:main:main');
  await json('/hooks/wake', { text: 'The build is red' }, SENDER);
  await eventually(() => expect(team.requests).toHaveLength(1));
  expect(JSON.stringify(model.requests[1])).not.toMatch(/PLUM|secret/);
});

it('the agent’s own forget erases what the gateway keeps', async () => {
  const forget = vi.fn();
  const mounts = [{ path: '/mine', fetch: () => undefined, forget }];
  const { say, agent, backend } = await startGateway({ script: ['A zebra'], mounts });
  const { runId } = await say('Hi');
  await backend.systemEvents.add('ada', 'A zebra');
  await agent.forget('ada');
  expect([await backend.inbox.status(runId), await backend.systemEvents.waiting('ada')]).toEqual([undefined, []]);
  expect(forget).toHaveBeenCalledWith(['ada']);
});

it('the other gateways erase their own files, and one that fails only logs it', async () => {
  const { front, working } = await sharedBackends();
  const [one, other] = [await startGateway({ backend: front }), await startGateway({ backend: working })];
  onForget(other.hooks, (keys) => Promise.reject(new Error(`No room for ${keys.join()}`)));
  await one.json('/api/sessions/forget', { sessionKey: 'ada' });
  await eventually(() => expect(other.logger.errors).toEqual([expect.stringContaining('No room for ada')]));
});

it('retention erases the texts that wait in an idle session, but not those that are owed a heartbeat', async () => {
  const { say, agent, backend } = await startGateway({ script: ['One', 'Two'] });
  const keys = ['ada', 'agent:main:heartbeat'];
  for (const key of keys) await say('Hi', key);
  for (const key of keys) await backend.systemEvents.add(key, 'News');
  const options = {
    signal: new AbortController().signal,
    onError: (error: unknown) => expect.unreachable(String(error)),
  };
  expect(await forgetIdle({ backend, agent }, Date.now() + 1, options)).toBe(2);
  expect(await Promise.all(keys.map(async (key) => backend.systemEvents.waiting(key)))).toMatchObject([
    [],
    [{ text: 'News' }],
  ]);
});
