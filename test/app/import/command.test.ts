import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../../src/app/config/load.js';
import { importConfig } from '../../../src/app/import/import-config.js';
import { bytesIn, runCli, scratch } from '../../support/process.js';

const original = {
  agents: { defaults: { model: 'anthropic/claude-opus-4-6' } },
  cron: { enabled: true },
  'a\x1b[2J\u202e': 1,
};

test('import writes a private config, leaves the original alone, and says what is left and what comes next', async () => {
  const [home, cwd] = [scratch({ 'openclaw.json': original, 'workspace/SOUL.md': '' }), scratch()];
  const before = bytesIn(home);
  const { code, stdout } = await runCli(['import', join(home, 'openclaw.json')], { cwd });
  expect(stdout).toBe(`Wrote ${cwd}/turnstream.json5. It may hold secrets, so keep it out of version control.

Left behind:
  cron: turnstream has no cron. Have your own scheduler call a webhook
  ["a\\u001b[2J\\u202e"]: turnstream has no such setting

Still to do:
  Set in the environment: ANTHROPIC_API_KEY

OpenClaw's own tools, skills, cron jobs and past conversations do not come along.
Next, run: turnstream check
`);
  expect(code).toBe(0);
  expect(bytesIn(home)).toBe(before);
  expect(statSync(join(cwd, 'turnstream.json5')).mode & 0o777).toBe(0o600);
});

test('a config that is there is replaced only by force, and the original never', async () => {
  const dir = scratch({ 'openclaw.json': { $include: 'part.json' }, 'part.json': original });
  const [from, to] = [join(dir, 'openclaw.json'), join(dir, 'turnstream.json5')];
  writeFileSync(to, 'mine', { mode: 0o644 });
  await expect(importConfig(from, to)).rejects.toThrow('is there already');
  expect(readFileSync(to, 'utf8')).toBe('mine');
  for (const own of [from, join(dir, 'part.json')])
    await expect(importConfig(from, own, { force: true })).rejects.toThrow('is the original');
  await importConfig(from, to, { force: true });
  expect(readFileSync(to, 'utf8')).toContain('claude-opus');
  expect(statSync(to).mode & 0o777).toBe(0o600);
});

test.each(['openclaw.json', 'turnstream.json5'])(
  'a whole config of OpenClaw, as %s, points to the import command',
  async (name) => {
    const file = join(
      scratch({ [name]: readFileSync(new URL('large-openclaw.json5', import.meta.url), 'utf8') }),
      name,
    );
    await expect(loadConfig(file)).rejects.toMatchObject({
      message: `${file}: This looks like a config of OpenClaw. To make one for turnstream from it, run: turnstream import "${file}"`,
    });
  },
);

test('one pasted section keeps its own error, and an agent may still be called defaults', async () => {
  const dir = scratch({ 'a.json': { mcp: { servers: {} } }, 'b.json': { agents: { defaults: {} } } });
  await expect(loadConfig(join(dir, 'a.json'))).rejects.toThrow(/mcp: There is no such key.*\n.*turnstream import/);
  expect((await loadConfig(join(dir, 'b.json'))).config.agents).toEqual({ defaults: {} });
});
