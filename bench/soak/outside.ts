// The world that the gateway talks to: a model provider that fails as its model's name asks, and a channel.
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';

export interface Reply {
  readonly sessionKey: string;
  readonly runId: string;
  readonly messageId: string;
  readonly kind: string;
}

interface Ask {
  readonly model: string;
  readonly messages: readonly { readonly role: string; readonly content: string }[];
}

export interface Outside {
  readonly url: string;
  /** The final replies that the channel got, in order. */
  readonly replies: readonly Reply[];
  close(): void;
}

const frame = (delta: object, finish_reason: string | null = null): string =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;

const say = (content: string): string => `${frame({ content })}${frame({}, 'stop')}data: [DONE]\n\n`;

function call(name: string, params: object): string {
  const tool = { index: 0, id: crypto.randomUUID(), function: { name, arguments: JSON.stringify(params) } };
  return `${frame({ tool_calls: [tool] })}${frame({}, 'tool_calls')}data: [DONE]\n\n`;
}

function* endless(): Generator<string> {
  for (;;) yield frame({ content: 'word '.repeat(2000) });
}

function provider(): (ask: Ask, response: ServerResponse) => unknown {
  const refused = new Set<string>();
  return ({ model, messages }, response) => {
    const { role, content = '' } = messages.at(-1) ?? {};
    const refuse = (status: number): unknown => response.writeHead(status, { 'retry-after': '0.01' }).end('{}');
    if (model === 'model-500') return refuse(500);
    if (model === 'model-429-once' && !refused.has(content)) {
      refused.add(content);
      return refuse(429);
    }
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    switch (model) {
      case 'model-cut':
        return response.write(frame({ content: 'Half of' }), () => response.socket?.end());
      case 'model-garbled':
        return response.end(`${frame({ content: 'Half of' })}data: {"choi\n\n`);
      case 'model-silent':
        return response.write(frame({ content: 'Half of' }));
      case 'endless':
        return Readable.from(endless()).pipe(response);
      case 'loops':
        return response.end(call('echo', {}));
      case 'floods':
        return response.end(role === 'tool' ? say(content.slice(-200)) : call('flood', {}));
      case 'spawns':
        return response.end(role === 'tool' ? say(content) : call('sessions_spawn', { task: 'Go deeper' }));
      default:
        return response.end(say('All is well.'));
    }
  };
}

export async function startOutside(): Promise<Outside> {
  const replies: Reply[] = [];
  const answer = provider();
  const take = ({ sessionKey, runId, messageId, kind }: Reply, response: ServerResponse): void => {
    if (kind === 'final') replies.push({ sessionKey, runId, messageId, kind });
    response.writeHead(204).end();
  };
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    json(request).then(
      (body) => (request.url === '/replies' ? take(body as Reply, response) : answer(body as Ask, response)),
      // The gateway was killed in mid-request.
      () => response.destroy(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    replies,
    close: () => server.close().closeAllConnections(),
  };
}
