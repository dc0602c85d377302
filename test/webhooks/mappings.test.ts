import { afterEach, describe, expect, it, vi } from 'vitest';
import { bearer, fromGithub, githubPr, pullRequest, serve, TOKEN } from './support.js';

afterEach(() => void vi.useRealTimers());

const one = (mapping, config = {}) => serve({ mappings: [{ messageTemplate: 'm', ...mapping }], ...config });
const mail = (id) => ({ id, from: 'ada@example.com', subject: `About ${id}`, snippet: 'Hi', body: 'Hi there' });

describe('a mapping', () => {
  it('for GitHub takes a payload that names its source, and a real delivery signed with the token', async () => {
    const { post, texts, keys } = await serve({ presets: ['gmail'], mappings: [githubPr] });
    const body = JSON.stringify(pullRequest);
    await post('github', { ...pullRequest, source: 'github' });
    await post('github', body, fromGithub(TOKEN, body));
    await post('github', body, { ...bearer, ...fromGithub('a relay checked this', body, 'pull_request', 'other') });
    expect((await post('github', body)).status).toBe(404);
    expect((await post('github', body, fromGithub('wrong', body))).status).toBe(401);
    expect(texts()).toEqual(Array(3).fill('PR #7: Fix login'));
    expect(keys()).toEqual(Array(3).fill('hook:github:9001'));
  });

  it('for GitHub is signed with hooks.github.secret, where that is set', async () => {
    const { post, texts } = await serve({ presets: ['github'], github: { secret: 's' }, mappings: [githubPr] });
    const body = JSON.stringify(pullRequest);
    await post('github', body, fromGithub('s', body));
    expect((await post('github', body, fromGithub(TOKEN, body))).status).toBe(401);
    expect(texts()).toEqual(['PR #7: Fix login']);
  });

  it('is chosen by being the first to match, and cannot replace a built-in route', async () => {
    const { post, texts } = await serve({
      mappings: [
        { match: { path: '/a/é b/', source: 'ci' }, messageTemplate: 'first' },
        { match: { path: 'a/é b', event: 'build' }, messageTemplate: 'second' },
        { messageTemplate: 'any {{path}}' },
      ],
    });
    await post('a/é b/', { source: 'ci', type: 'build' });
    await post('a/é b', { type: 'build.failed' });
    await post('A', { source: 'ci' });
    await post('agent', { message: 'direct' });
    expect(texts()).toEqual(['first', 'second', 'any A', 'direct']);
  });

  it('shows templates the headers and query, but no credential', async () => {
    const secrets = ['x-openclaw-token', 'cookie', 'proxy-authorization', 'x-api-key', 'x-hub-signature-256'];
    const holes = ['authorization', ...secrets, 'x-team'].map((name) => `{{headers.${name}}}`).join('');
    const { post, texts } = await one({ messageTemplate: `${holes} {{query.q}} {{text}}` });
    const headers = { ...bearer, ...Object.fromEntries(secrets.map((name) => [name, TOKEN])), 'x-team': 'red' };
    await post('x?q=1&q=2', { text: '{{headers.x-team}}' }, headers);
    expect(texts()).toEqual(['red ["1","2"] {{headers.x-team}}']);
  });

  it('takes its delivery and wrapping from the config alone', async () => {
    const fields = { channel: 'ops', to: '{{who}}', sessionMode: 'isolated', allowUnsafeExternalContent: true };
    const { post, jobs } = await one(fields);
    await post('x', { who: 'ada', channel: 'other', deliver: false });
    expect(jobs).toMatchObject([
      { deliver: true, isolated: true, message: { content: 'm', channel: 'ops', to: 'ada' } },
    ]);
  });

  it.each([
    ['hook:t:{{id}}', {}, 'needs {{id}}'],
    ['hook:t:{{id}}', { id: ' ' }, 'needs {{id}}'],
    ['{{id}}', { id: 'agent:main:main' }, 'must start with hook:'],
  ])('refuses the key %s for %j', async (sessionKey, payload, error) => {
    const { post, jobs } = await one({ sessionKey });
    expect(await post('x', payload)).toMatchObject({ status: 400, body: { error: expect.stringContaining(error) } });
    expect(jobs).toEqual([]);
  });

  it('keeps 64-bit ids apart', async () => {
    const { post, keys, texts } = await one({ sessionKey: 'hook:{{id}}', messageTemplate: '{{a}} {{b}}' });
    for (const last of [8, 9])
      await post('x', `{"id": 82098291194615450${last},"a":"\\":1234567890123456789","b":[1e3,0.5]}`);
    expect(keys()).toEqual(['hook:820982911946154508', 'hook:820982911946154509']);
    expect(texts()[0]).toBe('":1234567890123456789 [1000,0.5]');
  });

  it('wakes the session that it names', async () => {
    const { post, wakes } = await one({ action: 'wake', textTemplate: '{{t}}', sessionKey: 'agent:main:ops' });
    await post('x', { t: 'disk' });
    expect(wakes).toEqual([{ text: 'disk', mode: 'now', sessionKey: 'agent:main:ops' }]);
  });

  it.each([
    [{ action: 'wake' }, /"mapping-1".*textTemplate/],
    [{ match: { path: '/wake' } }, /built-in/],
    [{ channel: 'opps' }, /no channel "opps"/],
    [{ sessionKey: 'other:1' }, /must start with team:/],
    [{ action: 'wake', textTemplate: 't', sessionKey: 'team:1', wakeMode: 'next-heartbeat' }, /wakeMode "now"/],
    [{ transform: { module: 'x.mjs' } }, /loadTransform/],
    [{ signature: { scheme: 'standard-webhooks', secret: 'not base64!' } }, /must be base64/],
  ])('%j is refused at load', (mapping, error) =>
    expect(one(mapping, { allowedSessionKeyPrefixes: ['team:'] })).rejects.toThrow(error),
  );
});

describe('a batch', () => {
  it('of three mails is three runs under three keys, and a mail sent again runs once', async () => {
    const { post, keys, jobs } = await serve({ presets: ['gmail'] });
    const { body } = await post('gmail', { historyId: 1, messages: ['m1', 'm2', 'm3'].map(mail) });
    expect(body).toEqual({ ok: true, runId: 'run-1', runIds: ['run-1', 'run-2', 'run-3'], dispatched: 3 });
    expect(keys()).toEqual(['hook:gmail:m1', 'hook:gmail:m2', 'hook:gmail:m3']);
    expect(jobs[1].message.content).toContain(
      'Source: Email\nTask: Gmail\n---\nNew email from ada@example.com\nSubject: About m2\nHi\nHi there\n',
    );
    expect((await post('gmail', { historyId: 2, messages: ['m3', 'm4'].map(mail) })).body.runIds).toEqual([
      'run-3',
      'run-4',
    ]);
  });

  it('is refused whole if it is too long or has one bad element', async () => {
    const { post, jobs } = await serve({ presets: ['gmail'] });
    const mails = Array.from({ length: 201 }, (_, at) => mail(`m${at}`));
    expect((await post('gmail', { messages: mails })).status).toBe(413);
    expect((await post('gmail', { messages: [mail('m1'), mail('')] })).status).toBe(400);
    expect((await post('gmail', { messages: mail('m1') })).status).toBe(400);
    expect([(await post('gmail', { messages: [] })).status, (await post('gmail')).status]).toEqual([204, 204]);
    expect(jobs).toEqual([]);
    expect((await post('gmail', { messages: mails.slice(1) })).body.dispatched).toBe(200);
  });

  it('of mail may be large, unless maxBodyBytes is set', async () => {
    const big = { messages: [{ ...mail('m1'), body: 'x'.repeat(300_000) }] };
    expect((await (await serve({ presets: ['gmail'] })).post('gmail', big)).status).toBe(200);
    expect((await (await serve({ presets: ['gmail'], maxBodyBytes: 1000 })).post('gmail', big)).status).toBe(413);
  });

  it('runs equal elements each, a retry of them never, and their later return again', async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: 0 });
    const { post } = await one({ forEach: 'alerts', messageTemplate: '{{alerts[0]}} at {{now}}' });
    const runsAt = async (ms) => (vi.setSystemTime(ms), (await post('x', { alerts: ['disk', 'disk'] })).body.runIds);
    expect([await runsAt(0), await runsAt(5000), await runsAt(3_600_000)]).toEqual([
      ['run-1', 'run-2'],
      ['run-1', 'run-2'],
      ['run-3', 'run-4'],
    ]);
  });

  it('of wakes is one text', async () => {
    const { post, wakes } = await one({ action: 'wake', forEach: 'a', textTemplate: '{{a[0]}}' });
    await post('x', { a: [1, 2] });
    expect(wakes).toEqual([{ text: '1\n\n2', mode: 'now' }]);
  });
});

it('the github preset takes issues and pull requests, and passes over the rest', async () => {
  const { post, texts, keys } = await serve({ presets: ['github'], github: { secret: 's' } });
  const deliver = async (event, payload) => {
    const body = JSON.stringify(payload);
    return (await post('github', body, fromGithub('s', body, event, `${event}${payload.action}`))).status;
  };
  const issue = {
    ...pullRequest,
    pull_request: undefined,
    issue: { number: 8, title: 'Slow', body: null, html_url: 'u' },
  };
  expect([
    await deliver('ping', { zen: 'z' }),
    await deliver('pull_request', pullRequest),
    await deliver('pull_request', { ...pullRequest, action: 'labeled' }),
    await deliver('issues', issue),
    await deliver('push', {}),
  ]).toEqual([200, 200, 204, 200, 204]);
  expect(keys()).toEqual(['hook:github:acme/site#7', 'hook:github:acme/site#8']);
  expect(texts()).toEqual([
    'Pull request acme/site#7, opened by ada: Fix login\nhttps://example.com/7\n\nPlease look',
    'Issue acme/site#8, opened by ada: Slow\nu',
  ]);
});
