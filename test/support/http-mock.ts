import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** How a model server goes wrong. */
export interface Fault {
  /** Answers with this status and `error` as the message, in place of a stream. */
  status?: number;
  error?: string;
  headers?: Record<string, string>;
  /** In place of the closing frames: end the response, drop the connection, or say no more. */
  ends?: 'early' | 'drop' | 'silence';
}

/** A JSON server on loopback that keeps its requests. It is closed when the test ends. */
export async function httpMock<Body>(answer: (body: Body, at: number, response: ServerResponse) => unknown) {
  const requests: { url?: string; headers: IncomingHttpHeaders; body: Body; closed: Promise<unknown> }[] = [];
  const server = createServer((request, response) => {
    const closed = once(response, 'close');
    void (json(request) as Promise<Body>).then(
      (body) => answer(body, requests.push({ url: request.url, headers: request.headers, body, closed }) - 1, response),
      () => response.destroy(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, requests };
}

/** Answers with `frames` and then `ending` as server-sent events, unless there is a fault. */
export function eventStream(response: ServerResponse, fault: Fault, frames: unknown[], ending: unknown[]) {
  const { status, error: message = 'It went wrong', headers, ends } = fault;
  if (status) {
    response.writeHead(status, { 'content-type': 'application/json', ...headers });
    return void response.end(JSON.stringify({ type: 'error', error: { type: 'error', message } }));
  }
  const text = (ends ? frames : [...frames, ...ending])
    .map((frame) => `data: ${typeof frame === 'string' ? frame : JSON.stringify(frame)}\n\n`)
    .join('');
  response.writeHead(200, { 'content-type': 'text/event-stream' }).write(text);
  if (ends === 'drop') response.socket?.end();
  else if (ends !== 'silence') response.end();
}
