import { Agent, request, type ClientRequest, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { OPERATOR_TOKEN, WEBHOOK_TOKEN } from '../server.js';

export interface Answer {
  readonly status: number;
  readonly text: string;
}

const agent = new Agent({ keepAlive: true });

/** A request whose body is yet to be written. It has the token that its path needs. */
export function open(port: number, path: string, method = 'POST', headers: object = {}): ClientRequest {
  const authorization = `Bearer ${path.startsWith('/api') ? OPERATOR_TOKEN : WEBHOOK_TOKEN}`;
  const opened = request({ host: '127.0.0.1', port, path, method, agent, headers: { authorization, ...headers } });
  opened.setTimeout(60_000, () => opened.destroy(new Error(`${path} was silent for a minute`)));
  // Whoever waits for the answer hears of a fault. One that comes later is of no interest.
  return opened.on('error', () => undefined);
}

export const responseTo = (sent: ClientRequest): Promise<IncomingMessage> =>
  new Promise((resolve, reject) => sent.on('response', resolve).on('error', reject));

export async function answerTo(sent: ClientRequest): Promise<Answer> {
  const response = await responseTo(sent);
  return { status: response.statusCode ?? 0, text: await text(response) };
}

export const post = (port: number, path: string, body: object, headers?: object): Promise<Answer> =>
  answerTo(open(port, path, 'POST', headers).end(JSON.stringify(body)));

export const hangUp = (): void => agent.destroy();
