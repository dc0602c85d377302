import { generateKeyPairSync, sign } from 'node:crypto';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { verifierOf } from '../../src/gateway/webhooks/signatures.js';
import { bearer, fromGithub, fromSlack, fromStandard, seconds, serve } from './support.js';

afterEach(() => void vi.useRealTimers());

const SECRET = 'c2lnbmluZy1zZWNyZXQ=';
const signedBy = (scheme, secret = SECRET) => ({
  match: { path: 'in' },
  signature: { scheme, secret },
  messageTemplate: '{{text}}',
});
const FORM = { 'content-type': 'application/x-www-form-urlencoded' };

it.each([
  {
    scheme: 'github',
    secret: "It's a Secret to Everybody",
    at: 0,
    body: 'Hello, World!',
    headers: { 'x-hub-signature-256': 'sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17' },
  },
  {
    scheme: 'slack',
    secret: '8f742231b10e8888abcd99yyyzzz85a5',
    at: 1531420618,
    body: 'token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c',
    headers: {
      'x-slack-request-timestamp': '1531420618',
      'x-slack-signature': 'v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503',
    },
  },
  {
    scheme: 'standard-webhooks',
    secret: 'whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw',
    at: 1614265330,
    body: '{"test": 2432232314}',
    headers: {
      'webhook-id': 'msg_p5jXN8AQM9LWM0D4loKWxJek',
      'webhook-timestamp': '1614265330',
      'webhook-signature': 'v1,b2xkIGtleQ== v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=',
    },
  },
])('verifies the published example of $scheme', ({ scheme, secret, at, body, headers }) => {
  vi.useFakeTimers({ now: at * 1000 });
  const verifies = (text) => verifierOf({ scheme, secret }).verify(Buffer.from(text), new Headers(headers));
  expect([verifies(body), verifies(`${body} `)]).toEqual([true, false]);
});

describe.each([
  ['github', fromGithub],
  ['slack', fromSlack],
  ['standard-webhooks', fromStandard],
])('a mapping signed as %s', (scheme, from) => {
  const body = '{ "text": "héllo", "event_id": "E1" }';

  it('accepts its signature, and neither a changed byte, another secret nor the token', async () => {
    const { post, texts } = await serve({ mappings: [signedBy(scheme)] });
    expect((await post('in', body, from(SECRET, body))).status).toBe(200);
    expect((await post('in', body.replace('llo', 'lla'), from(SECRET, body))).status).toBe(401);
    expect((await post('in', body, from('b3RoZXI=', body))).status).toBe(401);
    expect((await post('in', body, bearer)).status).toBe(401);
    expect(texts()).toEqual(['héllo']);
  });

  it('opens no other route', async () => {
    const { post, jobs } = await serve({
      mappings: [
        { match: { source: 'inner' }, messageTemplate: 'by token' },
        { ...signedBy(scheme), match: { source: 'outer' } },
      ],
    });
    const other = '{"source":"inner","message":"m","text":"t"}';
    for (const path of ['in', 'agent', 'wake']) expect((await post(path, other, from(SECRET, other))).status).toBe(401);
    expect(jobs).toEqual([]);
  });

  it('runs a delivery once, with no token in the config', async () => {
    const { post, jobs } = await serve({ token: undefined, mappings: [signedBy(scheme)] });
    const first = await post('in', body, from(SECRET, body));
    const again = await post('in/', body, { ...fromGithub('x', body, 'push', 'forged'), ...from(SECRET, body) });
    expect([first.body.runId, again.body.runId, jobs.length]).toEqual(['run-1', 'run-1', 1]);
    expect((await post('agent', { message: 'm' }, { 'x-openclaw-token': '' })).status).toBe(401);
  });

  // GitHub signs no timestamp.
  if (scheme === 'github') return;

  it('refuses a timestamp that is stale, ahead or no number', async () => {
    const { post } = await serve({ mappings: [signedBy(scheme)] });
    for (const at of [seconds() - 310, seconds() + 3600, 'soon']) {
      expect((await post('in', body, from(SECRET, body, at))).status).toBe(401);
    }
  });
});

it('tells two secrets on one path apart', async () => {
  const { post, texts } = await serve({
    mappings: ['a', 'b'].map((id) => ({ ...signedBy('github', id), messageTemplate: id })),
  });
  await post('in', '{}', fromGithub('b', '{}'));
  expect(texts()).toEqual(['b']);
});

it('verifies a Standard Webhooks signature with a public key', async () => {
  const { publicKey, privateKey } = generateKeyPairSync('ed25519');
  const key = Buffer.from(publicKey.export({ format: 'jwk' }).x!, 'base64url').toString('base64');
  const { post } = await serve({ mappings: [signedBy('standard-webhooks', `whpk_${key}`)] });
  const [body, at] = ['{"text":"a"}', seconds()];
  const signature = sign(null, Buffer.from(`msg_1.${at}.${body}`), privateKey).toString('base64');
  const headers = { ...fromStandard(key, body, at), 'webhook-signature': `v1a,AAAA v1a,${signature}` };
  expect((await post('in', body, headers)).status).toBe(200);
  expect((await post('in', '{"text":"b"}', headers)).status).toBe(401);
  // Anyone may know the public key, so it must not serve as an HMAC key.
  expect((await post('in', body, fromStandard(key, body))).status).toBe(401);
});

it("reads GitHub's form, and answers its ping without a run", async () => {
  const { post, texts } = await serve({ mappings: [signedBy('github')] });
  const form = String(new URLSearchParams({ payload: '{"text":"a + b"}' }));
  expect((await post('in', form, { ...FORM, ...fromGithub(SECRET, form, 'ping', 'p') })).body).toEqual({ ok: true });
  await post('in', form, { ...FORM, ...fromGithub(SECRET, form) });
  expect(texts()).toEqual(['a + b']);
});

it("answers Slack's challenge only when signed, and a slash command with an empty 200", async () => {
  const { post, texts } = await serve({ mappings: [signedBy('slack')] });
  const challenge = '{"type":"url_verification","challenge":"abc"}';
  expect((await post('in', challenge, fromSlack(SECRET, challenge))).body).toEqual({ challenge: 'abc' });
  expect((await post('in', challenge, fromSlack('wrong', challenge))).status).toBe(401);
  const command = 'command=%2Fask&text=why+not&trigger_id=1.2';
  expect(await post('in', command, { ...FORM, ...fromSlack(SECRET, command) })).toMatchObject({
    status: 200,
    body: '',
  });
  expect(texts()).toEqual(['why not']);
});
