import { join } from 'node:path';
import { textOf } from 'turnstream';
import { createGateway } from 'turnstream/gateway';
import { expect, it, onTestFinished, vi } from 'vitest';
import { catalog } from '../../src/hooks/catalog.js';
import { openSqlite } from '../../src/storage/sqlite/index.js';
import { scratch } from '../support/process.js';
import { rig, STOP, text } from './rig.js';

it('fires every point of the catalog in real turns', async () => {
  const spawn = { type: 'toolCall', id: 'c', name: 'sessions_spawn', arguments: { task: 'Count', background: true } };
  const t = rig(({ messages }) => [textOf(messages.at(-1)) === 'Delegate' ? spawn : text('Done'), STOP], {
    subagents: true,
  });
  const points = Object.keys(catalog);
  const calls = t.watch(...points);
  const unfired = () => points.filter((point) => !calls.some(({ name }) => name === point));

  await t.send('Delegate');
  await t.command('/compact');
  await t.command('/new');
  expect(unfired()).toEqual(['gateway_start', 'gateway_stop', 'heartbeat_prompt_contribution']);

  const backend = await openSqlite(join(scratch(), 'inbox.sqlite'));
  onTestFinished(() => backend.close());
  const gateway = await createGateway({ backend, heartbeat: { everyMs: 100 }, logger: t.logger });
  await gateway.start({ agent: { ...t.agent, durable: true }, hooks: t.hooks });
  await vi.waitFor(() => expect(unfired()).toEqual(['gateway_stop']), { timeout: 60_000 });
  await gateway.stop();
  await t.agent.close();
  expect([unfired(), t.logger.errors]).toEqual([[], []]);
});
