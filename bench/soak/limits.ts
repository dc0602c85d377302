import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { answerTo, open, post, type Answer } from './client.js';

type Probe = readonly [input: string, send: (port: number) => Promise<Answer>, refusal: RegExp];

export interface Refusal {
  readonly input: string;
  readonly ms: number;
  readonly answer: string;
  readonly refused: boolean;
}

export const SMALL_HEAP = '--max-old-space-size=256';

const GIB = 2 ** 30;
const nested = (depth: number): string => `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`;

function* spaces(bytes: number): Generator<Buffer> {
  const chunk = Buffer.alloc(2 ** 16, ' ');
  for (let sent = 0; sent < bytes; sent += chunk.length) yield chunk;
}

/** Sends more than the gateway's heap could hold, for as long as there is no answer. */
async function pour(port: number, path: string, headers?: object): Promise<Answer> {
  const sent = open(port, path, 'POST', headers);
  Readable.from(spaces(GIB)).pipe(sent);
  return answerTo(sent).finally(() => sent.destroy());
}

/** The last of so many answers. */
async function times(count: number, send: (at: number) => Promise<Answer>): Promise<Answer> {
  for (let at = 1; at < count; at++) await send(at);
  return send(count);
}

const say = (port: number, fields: object): Promise<Answer> =>
  post(port, '/api/messages', { sessionKey: crypto.randomUUID(), content: 'Hello', ...fields });

/** The record of a turn with one of the provider's models. */
async function runOn(port: number, model: string): Promise<Answer> {
  const { text } = await post(port, '/hooks/agent', { message: 'Go', model: `mock/${model}`, waitForCompletion: true });
  return answerTo(open(port, `/api/runs/${(JSON.parse(text) as { runId: string }).runId}`, 'GET').end());
}

const PROBES: readonly Probe[] = [
  ['A webhook of 1 GiB', (port) => pour(port, '/hooks/agent', { 'content-length': GIB }), /^413/],
  ['A webhook of 1 GiB, in chunks', (port) => pour(port, '/hooks/agent'), /^413/],
  ["An operator's message of 1 GiB, in chunks", (port) => pour(port, '/api/messages'), /^413/],
  ['Headers of 20 KB', (port) => post(port, '/hooks/agent', {}, { 'x-pad': 'x'.repeat(20_000) }), /^431/],
  ['JSON 40,000 levels deep', (port) => answerTo(open(port, '/hooks/agent').end(nested(40_000))), /^400.*deeper/],
  ['A batch of 10,000', (port) => post(port, '/hooks/gmail', { messages: Array(10_000).fill({ id: 1 }) }), /^413/],
  [
    'A session key of 100,000 characters',
    (port) => post(port, '/hooks/agent', { message: 'Hi', sessionKey: 'hook:'.padEnd(100_000, 'x') }),
    /^400.*longer than/,
  ],
  [
    '101 waiting wakes',
    (port) => times(101, (at) => post(port, '/hooks/wake', { text: `Note ${at}`, mode: 'next-heartbeat' })),
    /^429/,
  ],
  [
    '21 wrong tokens',
    (port) => times(21, () => post(port, '/hooks/agent', {}, { authorization: 'Bearer no' })),
    /^429/,
  ],
  ['A message of 4,000,000 characters', (port) => say(port, { content: 'x'.repeat(4e6) }), /limits\.messageChars/],
  ['Metadata 60 levels deep', (port) => say(port, { metadata: JSON.parse(nested(60)) as object }), /limits\.nesting/],
  ['Arguments 10,000 levels deep', (port) => say(port, { content: `call echo ${nested(10_000)}` }), /limits\.nesting/],
  ['A tool result of 20,000,000 characters', (port) => runOn(port, 'floods'), /limits\.toolResultChars/],
  ['A reply without end', (port) => runOn(port, 'endless'), /limits\.replyChars/],
  ['Tool calls without end', (port) => runOn(port, 'loops'), /limits\.steps/],
  ['Subagents without end', (port) => runOn(port, 'spawns'), /limits\.depth/],
  ['A silent model', (port) => runOn(port, 'model-silent'), /limits\.modelSilenceMs/],
];

const AGENT_PROBES = [
  ['Turns for one session, without end', 'queuedPerSession'],
  ['New sessions without end', 'queuedTotal'],
  ['Void handlers that never end', 'voidHandlers'],
  ['An image of 80,000,000 characters', 'imageChars'],
] as const;

async function timed(input: string, ask: () => Promise<string>, refusal: RegExp): Promise<Refusal> {
  const begun = performance.now();
  const answer = await ask().catch(String);
  const refused = refusal.test(answer);
  const shown = refused ? (/limits\.\w+/.exec(answer)?.[0] ?? answer.slice(0, 3)) : answer.slice(0, 400);
  return { input, ms: performance.now() - begun, answer: shown, refused };
}

/** Passes each limit on size and load: through the gateway where a request or a provider can, and else on an agent. */
export async function passLimits(dir: string, port: number): Promise<Refusal[]> {
  const refusals: Refusal[] = [];
  for (const [input, send, refusal] of PROBES) {
    refusals.push(await timed(input, () => send(port).then(({ status, text }) => `${status} ${text}`), refusal));
  }
  for (const [input, limit] of AGENT_PROBES) {
    const argv = [SMALL_HEAP, join(dir, 'work/soak-limits.js'), limit];
    const ask = async (): Promise<string> => (await promisify(execFile)(process.execPath, argv, { env: {} })).stdout;
    refusals.push(await timed(input, ask, new RegExp(`limits\\.${limit}`)));
  }
  return refusals;
}
