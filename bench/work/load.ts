// Posts webhooks over keep-alive connections, one at a time on each. Bare sockets, so that the server is what is measured.
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { report } from '../timing.js';

export interface Load {
  readonly port: number;
  readonly token: string;
  /** Answers before this time are not counted in the rate. */
  readonly warmMs?: number;
  /** It ends after this long, or after `count` posts. */
  readonly ms?: number;
  readonly count?: number;
  /** Default: a session for each post. */
  readonly sessionKey?: string;
  /** Gets the run id of every answer, as JSON. */
  readonly idsFile: string;
}

const CONNECTIONS = 64;
const MESSAGE = 'The nightly build failed on the main branch. '.repeat(10);

const load = JSON.parse(process.argv[2] ?? '') as Load;
const { port, token, warmMs = 0, ms = Infinity, count = Infinity, sessionKey } = load;
const body = JSON.stringify({ message: MESSAGE, sessionKey });
const request = Buffer.from(
  `POST /hooks/agent HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer ${token}\r\n` +
    `Content-Type: application/json\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
);

const ids: string[] = [];
const from = performance.now() + warmMs;
let sent = 0;
let counted = 0;

function converse(done: () => void): void {
  const socket = connect({ port, host: '127.0.0.1', noDelay: true }).setEncoding('latin1');
  const post = (): void => {
    if (sent++ < count && performance.now() < from + ms) socket.write(request);
    else done();
  };
  let answer = '';
  socket.on('connect', post).on('data', (text: string) => {
    answer += text;
    if (!answer.startsWith('HTTP/1.1 200'.slice(0, answer.length))) throw new Error(`A post was refused: ${answer}`);
    const id = /"runId":"(.+)"\}$/.exec(answer)?.[1];
    if (!id) return;
    answer = '';
    ids.push(id);
    if (performance.now() >= from) counted++;
    post();
  });
  socket.on('end', () => {
    throw new Error('The server closed a connection');
  });
}

await Promise.all(Array.from({ length: CONNECTIONS }, () => new Promise<void>(converse)));
const perSecond = (counted * 1000) / (performance.now() - from);
writeFileSync(load.idsFile, JSON.stringify(ids));
report(perSecond);
