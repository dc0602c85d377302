import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createAgent, createHooks } from 'turnstream';
import { eraseOnForget, jsonlFile } from 'turnstream/node';
import { demoModel, parseRecording, record } from 'turnstream/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import { eventually, KEEPS_ALL, startGateway } from '../gateway/support.js';
import { bytesIn, runCli, scratch } from '../support/process.js';
import { AWKWARD, backendOn, database, dumpOf, projectWith, serve } from './support.js';

const OWNER = 'agent:main:main';

it('erases at its start what was forgotten while it was down, and not what the key has said since', async () => {
  const databaseUrl = await database();
  const cwd = projectWith({ ...KEEPS_ALL, databaseUrl }, { 'ws/SOUL.md': 'Be kind.' });
  const read = (file: string) => readFileSync(join(cwd, file), 'utf8');
  const files = () => [
    bytesIn(join(cwd, '.turnstream/recordings')),
    read('.turnstream/audit.jsonl'),
    read('log.jsonl'),
  ];
  const notes = () => bytesIn(join(cwd, 'ws/memory'));
  async function forgetWhileDown({ child, ended }: Awaited<ReturnType<typeof serve>>, key: string) {
    child.kill('SIGTERM');
    await ended;
    expect(await runCli(['sessions', 'forget', key], { cwd: projectWith({ databaseUrl }) })).toMatchObject({ code: 0 });
    expect(await dumpOf(databaseUrl)).not.toContain(key);
  }

  const first = await serve(cwd);
  for (const text of ['my zebra', '/new']) await first.say(text, OWNER);
  // Its recorded prompt holds the owner's note.
  await runCli(['run', '--session', 'bob', 'my otter'], { cwd });
  await forgetWhileDown(first, OWNER);
  for (const text of [...files(), notes()]) expect(text).toContain('my zebra');

  const second = await serve(cwd);
  await eventually(() => expect([...files(), notes()].join()).not.toContain('zebra'));
  expect(read('.turnstream/logs/commands.log')).not.toContain(OWNER);
  for (const text of ['my heron', '/new']) await second.say(text, OWNER);
  await second.say('my llama', 'user:eve');
  await forgetWhileDown(second, 'user:eve');

  await serve(cwd);
  await eventually(() => expect(files().join()).not.toContain('llama'));
  for (const text of files()) expect(text).toMatch(/my otter.*my heron/s);
  expect(notes()).toContain('my heron');
  expect(read('.turnstream/logs/commands.log')).toContain(OWNER);
}, 60_000);

it('erases within a day what it was not told of, in the files that a program names', async () => {
  const url = await database();
  const [backend, other] = [await backendOn(url), await backendOn(url)];
  const file = join(scratch(), 'turns.jsonl');
  const hooks = createHooks();
  eraseOnForget(hooks, { recording: file });
  const intervals = vi.spyOn(globalThis, 'setInterval');
  onTestFinished(() => intervals.mockRestore());
  const { agent } = await startGateway({ backend, hooks, agent: { model: demoModel, store: backend.store } });
  record(agent, hooks).subscribe(jsonlFile(file));
  for (const sessionKey of [AWKWARD, 'bob']) await agent.send({ sessionKey, content: 'Hi' });
  const keys = () => parseRecording(readFileSync(file, 'utf8')).turns.map(({ message }) => message.sessionKey);

  // An agent with no gateway sends no notice.
  await createAgent({ model: demoModel, store: other.store }).forget(AWKWARD);
  expect(keys()).toEqual([AWKWARD, 'bob']);
  const [aDayPasses] = await eventually(
    () => intervals.mock.calls.find(([, ms]) => ms === 86_400_000) ?? expect.fail(),
  );
  aDayPasses();
  await eventually(() => expect(keys()).toEqual(['bob']));
});
