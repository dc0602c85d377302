import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { delimiter, join } from 'node:path';
import { serve } from '@hono/node-server';
import { chromium, type Browser, type BrowserContextOptions } from 'playwright-core';
import { createAgent, createHooks, defineTool, type AgentOptions, type Plugin } from 'turnstream';
import { createGateway } from 'turnstream/gateway';
import type { GatewayOptions } from '../../src/gateway/options.js';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { Journal } from '../../src/inspector/journal.js';
import { createInspector } from '../../src/inspector/create-inspector.js';
import { demoModel } from '../../src/models/demo-model.js';
import { lastingStore, tempBackend } from '../gateway/support.js';
import { recordingLogger } from '../support/logger.js';

export const TOKEN = 'dummy+token/=';

interface Options extends Partial<AgentOptions> {
  plugins?: Plugin[];
  capturePayloads?: boolean;
  maxRuns?: number;
}

function agentWith({ plugins = [], capturePayloads, maxRuns, ...options }: Options) {
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  for (const plugin of plugins) hooks.use(plugin);
  const ran: string[] = [];
  const shell = defineTool({
    description: 'Pretends.',
    parameters: z.object({ command: z.string() }),
    execute: ({ command }) => (ran.push(command), `ran ${command}`),
  });
  const agent = createAgent({ hooks, model: demoModel, tools: { shell }, subagents: true, ...options });
  const say = (content: string, sessionKey = 'ada') => agent.send({ sessionKey, content });
  return { agent, hooks, logger, ran, say, capturePayloads, maxRuns };
}

export const plugin = (id: string, hook: any, handler: (event: any) => any, options = {}): Plugin => ({
  id,
  register: (api) => api.on(hook, handler, options),
});

export const shell = (command: string) => `call shell ${JSON.stringify({ command })}`;

/** An agent and a journal of it. `run()` is the newest run, as the page would be sent it. */
export function watched(options: Options = {}) {
  const made = agentWith(options);
  const journal = new Journal(made);
  const runs = () => journal.since(null).changed;
  const run = (at = 0): any => JSON.parse(JSON.stringify(journal.run(runs()[at]!.id)));
  return { ...made, journal, runs, run };
}

/** An agent behind a real gateway on loopback, with the inspector mounted. */
export async function served(options: Options = {}, settings: Partial<GatewayOptions> = {}) {
  const backend = settings.backend ?? (await tempBackend());
  const gateway = await createGateway({ token: TOKEN, logger: recordingLogger(), drainMs: 1, ...settings, backend });
  const made = agentWith({ approve: gateway.approve, store: lastingStore(), ...options });
  const { agent, hooks, capturePayloads, maxRuns } = made;
  const inspected = { agent, hooks, capturePayloads, maxRuns };
  const mounts = [...createInspector(inspected).mounts];
  await gateway.start({ agent, hooks, mounts });
  const server = serve({
    fetch: gateway.fetch,
    hostname: '127.0.0.1',
    port: 0,
    overrideGlobalObjects: false,
  }) as Server;
  await once(server, 'listening');
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await gateway.stop();
  });
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const restartInspector = () => mounts.splice(0, 2, ...createInspector(inspected).mounts);
  return { ...made, backend, origin, url: `${origin}/inspector#token=${TOKEN}`, restartInspector };
}

const executablePath = (process.env.PATH ?? '')
  .split(delimiter)
  .map((dir) => join(dir, 'chromium'))
  .find(existsSync);

const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

const PATIENCE_MS = 60_000;

let browser: Promise<Browser> | undefined;

async function closeBrowser() {
  const open = browser;
  browser = undefined;
  await (await open)?.close();
}

export function browserTest(name: string, body: () => Promise<void>) {
  // Not at the top of this module, which is evaluated once for all the files that share a process.
  afterAll(closeBrowser);
  test(name, ({ skip }) => {
    if (executablePath) return body();
    if (process.env.CI) throw new Error('There is no chromium on PATH, and CI must run the browser tests');
    skip('There is no chromium on PATH. Install it to run the inspector’s browser tests.');
  });
}

/** Opens a page. The test fails if it throws, breaks its content security policy or asks another origin. */
export async function visit(url: string, options: BrowserContextOptions = {}) {
  browser ??= chromium.launch({ executablePath, args: FLAGS });
  const page = await (await browser).newPage({ viewport: { width: 1400, height: 860 }, ...options });
  page.setDefaultTimeout(PATIENCE_MS);
  const faults: string[] = [];
  const requests: string[] = [];
  page.on('pageerror', ({ message }) => faults.push(message));
  page.on('console', (line) => /Content Security|Trusted/i.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => requests.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
    expect(requests.filter((asked) => new URL(asked).origin !== new URL(url).origin)).toEqual([]);
  });
  await page.goto(url);
  /** Polls the text of all that a selector finds. */
  const texts = (selector: string) =>
    expect.poll(() => page.locator(selector).allTextContents(), { timeout: PATIENCE_MS });
  return { page, texts, requests, faults };
}
