import { join } from 'node:path';
import { createAgent, createHooks } from 'turnstream';
import { createGateway } from 'turnstream/gateway';
import { scriptedModel } from 'turnstream/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import { listen } from '../../src/app/serve/listen.js';
import { openSqlite } from '../../src/storage/sqlite/index.js';
import { lastingStore } from '../gateway/support.js';
import { recordingLogger } from '../support/logger.js';
import { runCli, scratch, startCli } from '../support/process.js';
import { fromGithub, fromSlack, githubPr, poster, pullRequest, seconds, TOKEN } from './support.js';

const PATIENT = { timeout: 60_000 };

async function gatewayWith(config) {
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  const backend = await openSqlite(join(scratch(), 'inbox.sqlite'));
  const gateway = await createGateway({ backend, logger, webhooks: { enabled: true, token: TOKEN, ...config } });
  const model = scriptedModel(['one', 'two', 'three']);
  const agent = createAgent({ hooks, model, store: lastingStore(), deliver: gateway.deliver });
  const turns = [];
  const resets = [];
  agent.events$.subscribe((event) => event.type === 'turn_end' && turns.push(event));
  hooks.on('before_reset', (event) => void resets.push(event));
  await gateway.start({ agent, hooks });
  const listener = await listen(gateway.fetch, '127.0.0.1', 0);
  onTestFinished(async () => {
    await gateway.stop();
    await Promise.all([listener.close(), agent.close()]);
    await backend.close();
  });
  const ended = (count) => vi.waitFor(() => expect(turns).toHaveLength(count), PATIENT);
  const prompt = (at) => JSON.stringify(model.requests[at].messages);
  return { post: poster(listener.url), agent, turns, resets, ended, prompt };
}

const ticket = { sessionKey: 'hook:ticket:{{id}}', messageTemplate: '{{text}}' };

it('continues one conversation for two posts that map to one key', async () => {
  const { post, ended, prompt, agent } = await gatewayWith({ mappings: [ticket] });
  await post('t', { id: 7, text: 'printer' });
  await post('t', { id: 7, text: 'still' });
  await ended(2);
  expect(prompt(1)).toMatch(/printer.*"one".*still/);
  expect((await agent.history('hook:ticket:7')).map(({ role }) => role)).toEqual([
    'user',
    'assistant',
    'user',
    'assistant',
  ]);
});

it('starts afresh each time for an isolated mapping', async () => {
  const { post, ended, prompt } = await gatewayWith({ mappings: [{ ...ticket, sessionMode: 'isolated' }] });
  await post('t', { id: 7, text: 'printer' });
  await post('t', { id: 7, text: 'still' });
  await ended(2);
  expect(prompt(1)).toContain('still');
  expect(prompt(1)).not.toContain('printer');
});

it('lands a wake in the session that its mapping names, and no other', async () => {
  const { post, ended, turns, prompt } = await gatewayWith({
    mappings: [{ action: 'wake', textTemplate: '{{text}}', sessionKey: 'hook:ops' }],
  });
  await post('w', { text: 'disk is full' });
  await ended(1);
  await post('wake', { text: 'other news' });
  await ended(2);
  expect(turns.map(({ sessionKey }) => sessionKey)).toEqual(['hook:ops', 'agent:main:heartbeat']);
  expect([0, 1].map((at) => prompt(at).includes('disk is full'))).toEqual([true, false]);
});

it('runs three mails under three keys, and not again when they are sent twice', async () => {
  const { post, ended, turns } = await gatewayWith({ presets: ['gmail'] });
  const batch = { messages: [{ id: 'm1' }, { id: 'm2' }, { id: 'm3' }] };
  const { runIds } = (await post('gmail', batch)).body;
  await ended(3);
  expect(runIds.map((id) => turns.find(({ runId }) => runId === id).sessionKey)).toEqual([
    'hook:gmail:m1',
    'hook:gmail:m2',
    'hook:gmail:m3',
  ]);
  expect((await post('gmail', batch)).body.runIds).toEqual(runIds);
});

it('runs a signed body, and neither a changed nor a stale one', async () => {
  const { post, ended } = await gatewayWith({ mappings: [{ ...ticket, signature: { scheme: 'slack', secret: 's' } }] });
  const body = '{"id":1,"text":"a"}';
  expect((await post('t', body.replace('1', '2'), fromSlack('s', body))).status).toBe(401);
  expect((await post('t', body, fromSlack('s', body, seconds() - 600))).status).toBe(401);
  expect((await post('t', body, fromSlack('s', body))).status).toBe(200);
  await ended(1);
});

it('reads /new as ordinary text, even unwrapped', async () => {
  const { post, ended, prompt, resets } = await gatewayWith({
    mappings: [{ ...ticket, allowUnsafeExternalContent: true }],
  });
  await post('t', { id: 7, text: 'printer' });
  await post('t', { id: 7, text: '/new', commandAuthorized: true });
  await ended(2);
  expect(prompt(1)).toMatch(/printer.*"\/new"/);
  expect(resets).toEqual([]);
});

it('tells a waiting sender how the run ended, and not what was said', async () => {
  const { post } = await gatewayWith({});
  const request = { message: 'hi', waitForCompletion: true, idempotencyKey: 'k' };
  const { body } = await post('agent', request);
  expect(body).toEqual({
    ok: true,
    runId: expect.any(String),
    completion: { status: 'replied', replyDisposition: 'visible' },
  });
  expect((await post('agent', request)).body).toEqual(body);
});

const configWith = (...mappings) => ({
  gateway: { port: 0, token: 'operator' },
  hooks: { enabled: true, token: TOKEN, presets: ['gmail'], mappings },
});

it('`serve` takes a GitHub delivery and a TypeScript transform to a reply', async () => {
  const cwd = scratch({
    'turnstream.json5': configWith(githubPr, { match: { path: 'alert' }, transform: { module: 'alert.ts' } }),
    'hooks/transforms/alert.ts':
      'export default ({ payload }: any) => ({ message: payload.title, sessionKey: "hook:a" });',
  });
  const [, url] = await startCli(['serve'], { cwd }).printed(/Listening on (\S+)/);
  const body = JSON.stringify(pullRequest);
  const answers = [
    await poster(url)('github', body, fromGithub(TOKEN, body)),
    await poster(url)('alert', { title: 'Down' }),
  ];
  const runOf = async ({ body }) =>
    (await fetch(`${url}/api/runs/${body.runId}`, { headers: { authorization: 'Bearer operator' } })).json();
  await vi.waitFor(async () => {
    expect(await Promise.all(answers.map(runOf))).toMatchObject([
      { sessionKey: 'hook:github:9001', status: 'replied' },
      { sessionKey: 'hook:a', status: 'replied' },
    ]);
  }, PATIENT);
});

it('`serve` does not start with a transform outside its folder', async () => {
  const cwd = scratch({
    'turnstream.json5': configWith({ id: 'out', transform: { module: '../x.mjs' } }),
    'hooks/x.mjs': 'console.log("imported"); export default () => {};',
  });
  expect(await runCli(['serve'], { cwd })).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/"out" is refused: the transform "\.\.\/x\.mjs"/),
  });
});
