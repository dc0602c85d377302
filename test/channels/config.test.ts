import { join } from 'node:path';
import { expect, it } from 'vitest';
import { loadConfig } from '../../src/app/config/load.js';
import { scratch } from '../support/process.js';

const load = (channels: string) => loadConfig(join(scratch({ 'c.json5': `{ channels: ${channels} }` }), 'c.json5'));

it('takes a bot of each platform beside the webhooks of the same types', async () => {
  const channels = {
    tg: { type: 'telegram', token: '1:dummy', allowFrom: [1001, '*'], owners: [1001], to: -5, default: true },
    work: { type: 'slack', token: 'xoxb-dummy', appToken: 'xapp-dummy', allowFrom: ['U1'], agentId: 'main' },
    guild: { type: 'discord', token: 'a.b.c', owners: ['123456789012345678'], apiUrl: 'http://127.0.0.1:1/api' },
    ops: { type: 'slack', url: 'https://hooks.example/1' },
    news: { type: 'discord', url: 'https://hooks.example/2' },
  };
  expect((await load(JSON.stringify(channels))).config.channels).toEqual(channels);
});

it.each([
  [`type: 'telegram'`, 'token: It is missing. A telegram bot needs token'],
  [`type: 'slack', token: 'xoxb-1'`, 'appToken: It is missing. A slack bot needs token and appToken'],
  [`type: 'discord', token: 'a', url: 'https://a.example'`, 'url: A discord bot has no such key'],
  [`type: 'slack', url: 'https://a.example', owners: ['U1']`, 'owners: A channel that posts to a url has no such key'],
  [`type: 'json'`, 'url: It is missing'],
  [`type: 'telegram', token: 'a', allowfrom: [1]`, 'allowfrom: There is no such key. Did you mean'],
  [`type: 'discord', token: 'a', owners: [123456789012345678]`, 'owners[0]: Give an id, in quotes'],
  [`type: 'telegram', token: 'a', allowFrom: ['@ada']`, 'allowFrom[0]: Give an id: a name can pass to someone else'],
  [`type: 'telegram', token: 'a', owners: ['*']`, 'owners[0]: Not everyone can be an owner'],
  [`type: 'discord', token: 'Bot hunter2'`, 'token: must be the token alone'],
])('says what is wrong with { %s }', async (entry, problem) => {
  const error = await load(`{ a: { ${entry} } }`).catch((thrown) => thrown);
  expect(error.message).toContain(`channels.a.${problem}`);
  expect(error.message).not.toContain('hunter2');
});
