import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { runCli, scratch, startCli } from '../support/process.js';

async function receiver(status = 200) {
  const posts: any[] = [];
  const server = createServer(async (request, response) => {
    posts.push({ url: request.url, body: await json(request) });
    response.writeHead(status).end('{}');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { posts, url: `http://127.0.0.1:${(server.address() as any).port}` };
}

test('run exports its spans as OTLP JSON, and writes its log, before it exits', async () => {
  const { posts, url } = await receiver();
  const cwd = scratch({ 'turnstream.json5': { telemetry: { otlpEndpoint: url }, log: { file: 'logs/agent.jsonl' } } });
  expect(await runCli(['run', 'hello'], { cwd })).toMatchObject({ code: 0, stderr: '' });
  expect(posts.map((post) => post.url)).toEqual(['/v1/traces']);
  expect(posts[0].body.resourceSpans[0].scopeSpans[0].spans.map(({ name }: any) => name)).toEqual([
    'chat demo',
    'invoke_agent',
  ]);
  const lines = readFileSync(join(cwd, 'logs/agent.jsonl'), 'utf8').trim().split('\n');
  expect(lines.map((line) => JSON.parse(line).type)).toEqual(['turn_start', 'model_end', 'turn_end']);
});

test('a collector that refuses the spans costs a warning, not the turn', async () => {
  const cwd = scratch({ 'turnstream.json5': { telemetry: { otlpEndpoint: (await receiver(400)).url } } });
  const { code, stdout, stderr } = await runCli(['run', 'hello'], { cwd });
  expect([code, stdout.includes('hello'), stderr]).toEqual([0, true, expect.stringContaining('Spans did not reach')]);
});

test('serve gives the metrics to the operator, and to nobody else', async () => {
  const cwd = scratch({ 'turnstream.json5': { gateway: { port: 0, token: 'operator-token-for-tests' } } });
  const [url] = await startCli(['serve'], { cwd }).printed(/http:\/\/127\.0\.0\.1:\d+/);
  const headers = { authorization: 'Bearer operator-token-for-tests', 'content-type': 'application/json' };
  await fetch(`${url}/api/messages`, {
    method: 'POST',
    headers,
    body: JSON.stringify({ sessionKey: 's', content: 'hi' }),
  });
  expect((await fetch(`${url}/metrics`)).status).toBe(401);
  expect(await (await fetch(`${url}/metrics`, { headers })).text()).toContain(
    'turnstream_turns_total{status="replied"} 1',
  );
});
