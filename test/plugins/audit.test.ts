import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { audit, redact, toolPolicy } from '../../src/plugins.js';
import { expect, test } from 'vitest';
import { jsonlFile } from '../../src/storage/jsonl-file.js';
import { scratch } from '../support/process.js';
import { bash, rig } from './rig.js';

async function audited(text?) {
  const records = [];
  const broken = (api) => api.on('before_prompt_build', ({ prompt }) => Promise.reject(new Error(prompt)));
  const plugins = [
    audit({ write: (record) => records.push(record), text }),
    toolPolicy({ rules: [{ tool: 'bash', action: 'deny', reason: 'No shell.' }] }),
    redact({ patterns: [/PLUM/], where: ['delivery'] }),
    broken,
  ];
  await rig(plugins, [bash('echo PLUM'), 'A PLUM']).send('PLUM');
  return records;
}

const sample = readFileSync(new URL('../samples/audit-v1.jsonl', import.meta.url), 'utf8');
const timeless = (records) => records.map((record) => ({ ...record, time: 0, runId: 0, messageId: 0 }));

test('it records decisions, calls and deliveries as the sample of version 1 does', async () => {
  const records = await audited();
  expect(records).toMatchObject([
    { version: 1, text: 'none', sessionKey: 's', type: 'decision', pluginId: 'broken', outcome: 'failed' },
    { type: 'decision', hook: 'before_tool_call', pluginId: 'tool-policy', outcome: 'vetoed', reason: 'No shell.' },
    { type: 'tool', toolName: 'bash', status: 'blocked' },
    { type: 'decision', hook: 'message_sending', pluginId: 'redact', outcome: 'changed' },
    { type: 'delivery', kind: 'final', success: true },
  ]);
  expect(timeless(records)).toEqual(
    timeless(
      sample
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ),
  );
});

test.each([
  ['none', false, false],
  ['guarded', true, false],
  ['raw', true, true],
])('text: %s', async (text, delivered, raw) => {
  const records = await audited(text);
  const all = JSON.stringify(records);
  expect([all.includes('A [redacted]'), all.includes('PLUM')]).toEqual([delivered, raw]);
  expect(new Set(records.map((record) => record.text))).toEqual(new Set([text]));
});

test('a record that cannot be written is logged, and the turn goes on', async () => {
  const plugins = [audit({ write: () => Promise.reject(new Error('disk full')) }), redact({ patterns: ['Hi'] })];
  const { send, agent, logger } = rig(plugins, ['Hi']);
  expect((await send()).status).toBe('replied');
  await agent.close();
  expect(logger.errors.join()).toMatch(/trace\$ failed: disk full.*message_sent handler from audit failed: disk full/);
});

test('a file is private, survives a torn line, and is left alone if it is of a later version', () => {
  const dir = scratch({ torn: '{"version":1,"a', later: '{"version":2}\n' });
  jsonlFile(join(dir, 'new/file'))({ version: 1 });
  expect(statSync(join(dir, 'new/file')).mode & 0o777).toBe(0o600);
  jsonlFile(join(dir, 'torn'))({ version: 1 });
  expect(readFileSync(join(dir, 'torn'), 'utf8')).toBe('{"version":1,"a\n{"version":1}\n');
  expect(() => jsonlFile(join(dir, 'later'))({ version: 1 })).toThrow('has format version 2');
  expect(readFileSync(join(dir, 'later'), 'utf8')).toBe('{"version":2}\n');
});
