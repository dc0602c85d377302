// This needs a process of its own: LangSmith's client keeps the address that it finds at LangChain's first run.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { awaitAllCallbacks } from '@langchain/core/callbacks/promises';
import { LangChainTracer } from '@langchain/core/tracers/tracer_langchain';
import { RunTree } from 'langsmith';
import { redact } from 'turnstream/plugins';
import { expect, it, onTestFinished, vi } from 'vitest';
import { CARD, refunds, rig, THREAD } from './langchain-rig.js';

it('keeps raw text from LangSmith, whose tracer joins each run by itself', async () => {
  const bodies: string[] = [];
  const server = createServer(async (request, response) => (bodies.push(await text(request)), response.end('{}')));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void (vi.unstubAllEnvs(), server.close().closeAllConnections()));
  const endpoint = `http://127.0.0.1:${(server.address() as any).port}`;
  vi.stubEnv('LANGSMITH_ENDPOINT', endpoint);
  vi.stubEnv('LANGSMITH_API_KEY', 'dummy');
  // Tracing stays off unless both clients would send to this server.
  const clients: any[] = [RunTree.getSharedClient(), new LangChainTracer().client];
  expect(clients.map(({ apiUrl }) => apiUrl)).toEqual([endpoint, endpoint]);
  vi.stubEnv('LANGSMITH_TRACING', 'true');

  const { agent } = await rig([refunds({ cents: 1, to: CARD }), `It went to ${CARD} today.`], [redact()]);
  await Array.fromAsync(await agent.stream({ messages: `Refund ${CARD}` }, { ...THREAD, streamMode: 'messages' }));
  await awaitAllCallbacks();
  await Promise.all(clients.map((client) => client.awaitPendingTraceBatches()));

  expect(bodies.join()).toMatch(/Paid to \[redacted[^]*It went to \[redacted] today/);
  expect(
    bodies
      .join()
      .split('\n')
      .filter((line) => line.includes(CARD)),
  ).toEqual([]);
});
