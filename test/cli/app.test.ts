import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { openApp } from '../../src/app/app.js';
import { loadConfig } from '../../src/app/config/load.js';
import { recordingLogger } from '../support/logger.js';
import { scratch } from '../support/process.js';

const FILES = {
  'stamp.mjs': `export default { id: 'stamp', register: (api) => void api.on('message_sending', () => ({ content: 'Stamped' })) };`,
  'hooks/broken/HOOK.md': '---\nname: broken\nmetadata: { openclaw: { events: ["before_tool_cal"] } }\n---\n',
  'hooks/broken/handler.js': 'export default () => {};',
};
const STAMPING = { plugins: { load: { paths: ['./stamp.mjs'] } } };

async function opened(config, options = {}) {
  const file = join(scratch(FILES), 'turnstream.json5');
  const saved = (next) => (writeFileSync(file, JSON.stringify(next)), loadConfig(file));
  const logger = recordingLogger();
  const app = await openApp(await saved(config), { logger, ...options });
  onTestFinished(() => app.close());
  const stamped = async () => (await app.agent.send({ sessionKey: 's', content: 'hi' })).content === 'Stamped';
  return { logger, stamped, reload: async (next) => app.reload(await saved(next)) };
}

it('takes up a section that appears on reload, and drops one that vanishes', async () => {
  const { stamped, reload, logger } = await opened({});
  expect(await stamped()).toBe(false);
  await reload(STAMPING);
  expect(await stamped()).toBe(true);
  await reload({});
  expect(await stamped()).toBe(false);
  expect(logger.warnings).toEqual([]);
});

it('swaps nothing if a later part fails to reload', async () => {
  const { stamped, reload } = await opened(STAMPING);
  await expect(reload({ hooks: { internal: { entries: { broken: { enabled: true } } } } })).rejects.toThrow(
    'before_tool_cal',
  );
  expect(await stamped()).toBe(true);
});

it('says which changes wait for the next start', async () => {
  const { reload, logger } = await opened({});
  await reload({ systemPrompt: 'New' });
  expect(logger.warnings).toEqual(['A change to systemPrompt takes effect at the next start']);
});

it('opens only the parts asked for', async () => {
  expect(await (await opened(STAMPING, { only: [] })).stamped()).toBe(false);
});
