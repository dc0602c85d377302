import { getRequestListener } from '@hono/node-server';
import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';
import type { Intake, NewJob, Wake } from '../../src/gateway/webhooks/intake.js';
import type { WebhooksConfig } from '../../src/gateway/webhooks/config.js';
import type { LoadTransform } from '../../src/gateway/webhooks/transform.js';
import { createWebhooks } from '../../src/gateway/webhooks/index.js';
import { recordingLogger } from '../support/logger.js';

export const TOKEN = 'hook-token';
export const bearer = { authorization: `Bearer ${TOKEN}` };

export const poster =
  (url: string) =>
  async (path: string, body: unknown = {}, headers: Record<string, string> = bearer) => {
    const response = await fetch(`${url}/hooks/${path}`, {
      method: 'POST',
      headers,
      body: typeof body === 'string' || body instanceof URLSearchParams ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  };

const unfenced = (text: string) => text.replace(/(?:Received: .*\n)?The block[^]*?\n---\n([^]*?)\n<<<END.*/g, '$1');

/** The webhook routes on a loopback socket, in front of an intake that keeps what it is given. */
export async function serve(
  config: WebhooksConfig = {},
  more: { intake?: Partial<Intake>; loadTransform?: LoadTransform } = {},
) {
  const jobs: NewJob[] = [];
  const wakes: Wake[] = [];
  const logger = recordingLogger();
  const intake: Intake = {
    accept: async (batch) =>
      batch.map((job) => {
        const known = jobs.findIndex(({ idempotencyKey: key }) => key && key === job.idempotencyKey);
        return { runId: `run-${known < 0 ? jobs.push(job) : known + 1}` };
      }),
    wake: async ({ text, mode, sessionKey }) => (wakes.push({ text: unfenced(text), mode, sessionKey }), 'queued'),
    completion: async () => ({ status: 'replied', replyDisposition: 'visible' }),
    hasChannel: (name) => name === 'ops',
    ...more.intake,
  };
  const webhooks = await createWebhooks({ enabled: true, token: TOKEN, ...config }, { ...more, intake, logger });
  const handle = async (request: Request) =>
    (await webhooks(request, 'client')) ?? new Response('other', { status: 418 });
  const server = createServer(getRequestListener(handle, { overrideGlobalObjects: false })).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const texts = () => jobs.map(({ message }) => /\n---\n(.*)\n<<<END/s.exec(message.content)?.[1] ?? message.content);
  const keys = () => jobs.map(({ message }) => message.sessionKey);
  return { url, post: poster(url), jobs, wakes, texts, keys, logger, webhooks };
}

const mac = (key: string | Buffer, text: string) => createHmac('sha256', key).update(text);
export const seconds = () => Math.floor(Date.now() / 1000);

export const fromGithub = (secret: string, body: string, event = 'pull_request', id = 'delivery-1') => ({
  'x-github-event': event,
  'x-github-delivery': id,
  'x-hub-signature-256': `sha256=${mac(secret, body).digest('hex')}`,
});

export const fromSlack = (secret: string, body: string, at = seconds()) => ({
  'x-slack-request-timestamp': String(at),
  'x-slack-signature': `v0=${mac(secret, `v0:${at}:${body}`).digest('hex')}`,
});

export const fromStandard = (secret: string, body: string, at = seconds(), id = 'msg_1') => ({
  'webhook-id': id,
  'webhook-timestamp': String(at),
  'webhook-signature': `v1,${mac(Buffer.from(secret, 'base64'), `${id}.${at}.${body}`).digest('base64')}`,
});

export const pullRequest = {
  action: 'opened',
  repository: { full_name: 'acme/site' },
  sender: { login: 'ada' },
  pull_request: { id: 9001, number: 7, title: 'Fix login', html_url: 'https://example.com/7', body: 'Please look' },
};

export const githubPr = {
  id: 'github-pr',
  match: { path: 'github', source: 'github' },
  action: 'agent',
  sessionKey: 'hook:github:{{pull_request.id}}',
  messageTemplate: 'PR #{{pull_request.number}}: {{pull_request.title}}',
} as const;
