import { join } from 'node:path';
import { Subject } from 'rxjs';
import { createAgent, createHooks, memoryStore, textOf, type AgentOptions, type ModelRequest } from 'turnstream';
import { createGateway, type Backend, type Mount } from 'turnstream/gateway';
import type { GatewayOptions } from '../../src/gateway/options.js';
import { scriptedModel } from 'turnstream/testing';
import { onTestFinished, vi } from 'vitest';
import { listen } from '../../src/app/serve/listen.js';
import { openSqlite } from '../../src/storage/sqlite/index.js';
import { httpMock } from '../support/http-mock.js';
import { recordingLogger } from '../support/logger.js';
import { scratch } from '../support/process.js';

export const OPERATOR = 'dummy-operator-token';
export const SENDER = 'dummy-webhook-token';
export const WEBHOOKS = { enabled: true, token: SENDER, allowRequestSessionKey: true };

export const eventually = <Value>(check: () => Value) => vi.waitFor(check, { timeout: 60_000, interval: 10 });

export const lastText = ({ messages }: ModelRequest) => textOf(messages.at(-1)!);

export const receiver = () => httpMock<any>((_body, _at, response) => response.end('ok'));

/** Requests as a sender and the operator make them. */
export function clientOf(url: string, operator = OPERATOR) {
  const call = (path: string, body?: object, token = operator, headers = {}) =>
    fetch(url + path, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${token}`, ...headers },
      body: body && JSON.stringify(body),
    });
  const json = async (...given: Parameters<typeof call>): Promise<any> => (await call(...given)).json();
  const until = (runId: string, wanted: (record: any) => unknown) =>
    eventually(async () => {
      const record = await json(`/api/runs/${runId}`);
      if (!wanted(record)) throw new Error(`The run is still ${JSON.stringify(record)}`);
      return record;
    });
  return {
    url,
    call,
    json,
    hook: (body: object, headers = {}) => json('/hooks/agent', body, SENDER, headers),
    say: (content: string, sessionKey = 'ada') => json('/api/messages', { sessionKey, content }),
    settled: (runId: string) => until(runId, (record) => record.settledAt),
    running: (runId: string) => until(runId, (record) => record.status === 'running'),
    approval: () =>
      eventually(async () => (await json('/api/approvals')).approvals[0] ?? Promise.reject(new Error('None'))),
  };
}

export async function framesOf(response: Response) {
  return [...(await response.text()).matchAll(/^data: (.*)$/gm)].map((match) => JSON.parse(match[1]!));
}

export async function tempBackend(options = {}) {
  const backend = await openSqlite(join(scratch(), 'inbox.sqlite'), options);
  onTestFinished(() => backend.close());
  return backend;
}

/** Stands for a store on disk, where no test kills the process. */
export function lastingStore() {
  const store = { ...memoryStore() };
  delete store.volatile;
  return store;
}

interface Setup extends Partial<GatewayOptions> {
  script?: Parameters<typeof scriptedModel>[0];
  agent?: Partial<AgentOptions>;
  hooks?: ReturnType<typeof createHooks>;
  mounts?: Mount[];
}

/** A gateway and its agent in this process, on a real socket. */
export async function startGateway({ script = [], agent: agentOptions, mounts, ...setup }: Setup = {}) {
  const logger = recordingLogger();
  const { hooks = createHooks({ logger }), backend = await tempBackend(), ...settings } = setup;
  const gateway = await createGateway({
    token: OPERATOR,
    webhooks: WEBHOOKS,
    drainMs: 0,
    logger,
    ...settings,
    backend,
  });
  const model = scriptedModel(script);
  const { deliver, approve } = gateway;
  const agent = createAgent({ hooks, model, store: lastingStore(), deliver, approve, ...agentOptions });
  const listener = await listen(gateway.fetch, '127.0.0.1', 0);
  await gateway.start({ agent, hooks, mounts, port: listener.port });
  onTestFinished(async () => {
    await gateway.stop();
    await listener.close();
  });
  return { ...clientOf(listener.url), gateway, agent, hooks, model, backend, logger, port: listener.port };
}

/** Two views of one backend, joined by a bus. Only `working` is given jobs, so `front` has to hear of them. */
export async function sharedBackends({ deaf = false } = {}): Promise<{ front: Backend; working: Backend }> {
  const backend = await tempBackend();
  const [one, other] = [new Subject<any>(), new Subject<any>()];
  const bus = (notices$: Subject<any>, far: Subject<any>) => ({
    notices$,
    publish: (notice: object) => void (deaf || setImmediate(() => far.next(JSON.parse(JSON.stringify(notice))))),
  });
  return {
    front: { ...backend, bus: bus(one, other), inbox: { ...backend.inbox, claim: async () => [] } },
    working: { ...backend, bus: bus(other, one) },
  };
}

/** A config under which every place that can hold a session's text does. */
export const KEEPS_ALL = {
  workspace: 'ws',
  recording: { enabled: true },
  log: { file: 'log.jsonl', includeText: true },
  plugins: { entries: { audit: { config: { text: 'raw' } } } },
  hooks: { internal: { entries: { 'session-memory': {}, 'command-logger': {} } } },
};
