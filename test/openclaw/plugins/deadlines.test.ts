import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createAgent, createHooks } from '../../../src/index.js';
import { loadPlugins } from '../../../src/app/load-plugins.js';
import { scriptedModel } from '../../../src/testing/scripted-model.js';
import { recordingLogger } from '../../support/logger.js';
import { scratch } from '../../support/process.js';
import { plugin, watch } from './support.js';

beforeEach(
  () => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date'] }),
);
afterEach(() => void vi.useRealTimers());

const HANG = `new Promise(() => seen.push('hung'))`;

function loading(code: string) {
  const seen = watch();
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  const plugins = loadPlugins(hooks, { load: { paths: ['./p.mjs'] } }, { baseDir: scratch({ 'p.mjs': code }) });
  /** What `work` ends with, once the plugin has hung for `ms`. */
  async function after(ms: number, work: Promise<unknown>) {
    const ended = work.catch((error) => error.message);
    while (!seen.includes('hung')) await new Promise((resolve) => setImmediate(resolve));
    await vi.advanceTimersByTimeAsync(ms);
    return ended;
  }
  return { seen, logger, plugins, after, agent: () => createAgent({ hooks, model: scriptedModel([]) }) };
}

test('an import that never ends stops the start after two minutes', async () => {
  const { plugins, after } = loading(`await ${HANG}; export default () => {};`);
  expect(await after(120_000, plugins)).toMatch(/Plugin p .* did not load: Importing .*p\.mjs .*120000ms/);
});

test('a service that never starts stops the start after 30 s, and is stopped', async () => {
  const service = `{ id: 's', start: () => ${HANG}, stop: () => seen.push('stopped') }`;
  const { plugins, after, agent, seen } = loading(plugin(`api.registerService(${service})`));
  expect(await after(30_000, (await plugins).start(agent()))).toMatch(/Its service s did not start: .*30000ms/);
  expect(seen).toEqual(['hung', 'stopped']);
});

test('a service that never stops is left after 5 s, and the next is stopped', async () => {
  const { plugins, after, agent, seen, logger } = loading(
    plugin(`api.registerService({ id: 'a', start() {}, stop: () => seen.push('stopped') });
      api.registerService({ id: 'b', start() {}, stop: () => ${HANG} });`),
  );
  await (await plugins).start(agent());
  await after(5_000, (await plugins).close());
  expect(seen).toEqual(['hung', 'stopped']);
  expect(logger.errors).toEqual([expect.stringMatching(/Its service b did not stop: .*5000ms/)]);
});
