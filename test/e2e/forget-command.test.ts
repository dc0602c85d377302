import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { clientOf, eventually, KEEPS_ALL, OPERATOR } from '../gateway/support.js';
import { bytesIn, runCli, scratch, startCli } from '../support/process.js';

const CONFIG = { ...KEEPS_ALL, gateway: { port: 0, token: OPERATOR } };

/** Bob's turn comes after Ada's note, so his recorded prompt holds it. */
async function project(config: object) {
  const cwd = scratch({ 'ws/SOUL.md': 'Be kind.', 'turnstream.json5': CONFIG, 'later.json5': config });
  const say = (session: string, text: string) => runCli(['run', '--session', session, text], { cwd });
  await say('ada', 'my zebra');
  await say('ada', '/new');
  await say('bob', 'my otter');
  const holders = ['ws/memory', '.turnstream/recordings', '.turnstream/sessions'].map((dir) => bytesIn(join(cwd, dir)));
  holders.push(...['log.jsonl', '.turnstream/audit.jsonl'].map((file) => readFileSync(join(cwd, file), 'utf8')));
  for (const text of holders) expect(text).toContain('my zebra');
  const serve = () => startCli(['serve', '--config', 'later.json5'], { cwd });
  return { cwd, serve };
}

const zebrasIn = (dir: string) => bytesIn(dir).match(/.{0,60}zebra.{0,20}/g);

it.each(['no gateway', 'a gateway'])('sessions forget erases all of a session’s text, with %s', async (mode) => {
  // What was switched off since is erased too.
  const { cwd, serve } = await project({ log: CONFIG.log, workspace: 'ws', gateway: CONFIG.gateway });
  if (mode === 'a gateway') await serve().printed(/Listening/);

  const forgotten = await runCli(['sessions', 'forget', 'ada', '--config', 'later.json5'], { cwd });

  expect(forgotten).toMatchObject({ code: 0, stderr: '' });
  expect(zebrasIn(cwd)).toBeNull();
  expect(readFileSync(join(cwd, '.turnstream/logs/commands.log'), 'utf8')).not.toContain('ada');
  const audited = readFileSync(join(cwd, '.turnstream/audit.jsonl'), 'utf8').trim().split('\n');
  expect(audited.map((line) => JSON.parse(line)).filter(({ type }) => type === 'delivery')).toEqual([
    ...Array(2).fill(expect.not.objectContaining({ content: expect.anything() })),
    expect.objectContaining({ sessionKey: 'bob', content: expect.stringContaining('otter') }),
  ]);
  const [day] = readdirSync(join(cwd, '.turnstream/recordings'));
  const replayed = await runCli(['replay', '--json', join('.turnstream/recordings', day!)], { cwd });
  expect(replayed.stderr).toBe('');
  expect(JSON.parse(replayed.stdout)).toMatchObject({ replayed: 1 });
});

it('retention erases the same', async () => {
  const { cwd, serve } = await project({ ...CONFIG, retention: { idleMs: 1 } });
  const gateway = serve();
  const [, url] = await gateway.printed(/Listening on (\S+)\n/);
  await eventually(async () => expect((await clientOf(url!).json('/api/sessions')).sessions).toEqual([]));
  gateway.child.kill('SIGTERM');
  await gateway.ended;
  expect(bytesIn(cwd).match(/.{0,60}(zebra|otter).{0,20}/g)).toBeNull();
});
