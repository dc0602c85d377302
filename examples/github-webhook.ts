// A signed pull-request event goes into a durable inbox, becomes a turn, and its reply is posted to a channel.
// GitHub, the model and the channel's receiver are all played here, on loopback: npx tsx examples/github-webhook.ts
import { createHmac, randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serve } from '@hono/node-server';
import { createAgent, createHooks } from 'turnstream';
import { createGateway } from 'turnstream/gateway';
import { jsonlStore, openSqlite } from 'turnstream/node';
import { scriptedModel } from 'turnstream/testing';

const SECRET = 'example-webhook-secret';

function listen(fetch: (request: Request) => Promise<Response>): Promise<{ url: string; close: () => void }> {
  return new Promise((resolve) => {
    const server = serve({ fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false }, ({ port }) =>
      resolve({ url: `http://127.0.0.1:${port}`, close: () => server.close() }),
    );
  });
}

// Stands in for a Slack incoming webhook.
const receiver = await listen(async (request) => {
  const { text } = (await request.json()) as { text: string };
  console.log(`The channel received: ${text}`);
  return new Response('ok');
});

const folder = mkdtempSync(join(tmpdir(), 'turnstream-example-'));
const backend = await openSqlite(join(folder, 'inbox.sqlite'));
const gateway = await createGateway({
  backend,
  channels: { reviews: { type: 'slack', url: receiver.url } },
  webhooks: {
    enabled: true,
    token: randomUUID(),
    presets: ['github'],
    github: { secret: SECRET, channel: 'reviews' },
  },
});

const hooks = createHooks();
const model = scriptedModel([
  ({ messages }) => {
    const [, number, title] = /#(\d+), opened by \w+: ([^\\]*)/.exec(JSON.stringify(messages)) ?? [];
    return `Pull request ${number} is ready for review: ${title}`;
  },
]);
const store = jsonlStore(join(folder, 'sessions'));
const agent = createAgent({ hooks, model, store, deliver: gateway.deliver, approve: gateway.approve });
await gateway.start({ agent, hooks });
const server = await listen(gateway.fetch);

// The title tries to notify the whole channel. It arrives there as text.
const event = JSON.stringify({
  action: 'opened',
  repository: { full_name: 'acme/shop' },
  sender: { login: 'ada' },
  pull_request: { number: 42, title: 'Fix the checkout <!channel>', body: 'Rounds the total once.' },
});
const delivery = randomUUID();

async function post(what: string, secret: string): Promise<void> {
  const headers = {
    'content-type': 'application/json',
    'x-github-event': 'pull_request',
    'x-github-delivery': delivery,
    'x-hub-signature-256': `sha256=${createHmac('sha256', secret).update(event).digest('hex')}`,
  };
  const response = await fetch(`${server.url}/hooks/github`, { method: 'POST', headers, body: event });
  console.log(`${what}: ${response.status} ${await response.text()}`);
}

await post('Wrongly signed', 'another secret');
await post('Signed', SECRET);
await post('Delivered again', SECRET);

// Stopping drains the inbox, so the reply has been posted by the time that it returns.
await gateway.stop();
await agent.close();
await backend.close();
server.close();
receiver.close();
rmSync(folder, { recursive: true });
