import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openApp } from '../../../src/app/app.js';
import { loadConfig } from '../../../src/app/config/load.js';
import { readRecording, replayWith } from '../../../src/app/replay.js';
import { scriptedModel, type ScriptStep } from '../../../src/testing/scripted-model.js';
import { hook } from '../directory-hooks/support.js';
import { plugin } from '../plugins/support.js';
import { recordingLogger } from '../../support/logger.js';
import { scratch } from '../../support/process.js';

const OWNER = { commandAuthorized: true };
const MEMORY_ON = { hooks: { internal: { entries: { 'session-memory': {} } } } };
const PRIVATE = {
  'ws/USER.md': 'Ann',
  'ws/SOUL.md': 'Be a pirate.',
  'ws/MEMORY.md': 'PLUM',
  'ws/memory/2026-01-02.md': 'PEAR',
};

async function start(files: Record<string, string>, config = {}, script: ScriptStep[] = Array(9).fill('ok')) {
  const dir = scratch({ ...files, 'c.json': { workspace: 'ws', systemPrompt: 'Base.', ...config } });
  const logger = recordingLogger();
  const model = scriptedModel(script);
  const load = () => loadConfig(join(dir, 'c.json'));
  const app = await openApp(await load(), { model, logger });
  onTestFinished(() => app.close());
  const say = (content: string, more = {}) => app.agent.send({ sessionKey: 'agent:main:main', content, ...more });
  const promptFor = async (more = {}) => (await say('Hi', more), model.requests.at(-1)!.systemPrompt);
  const write = (name: string, content: string | Buffer) => writeFileSync(join(dir, name), content);
  return { dir, logger, model, say, promptFor, write, reload: async () => app.reload(await load()) };
}

test('the five files follow the system prompt in order, and an edit needs no restart', async () => {
  const names = ['TOOLS', 'USER', 'IDENTITY', 'SOUL', 'AGENTS', 'README'];
  const { promptFor, write } = await start(Object.fromEntries(names.map((name) => [`ws/${name}.md`, `${name[0]}\n`])));
  expect(await promptFor(OWNER)).toBe(
    'Base.\n\n## AGENTS.md\n\nA\n\n## SOUL.md\n\nS\n\n## IDENTITY.md\n\nI\n\n## USER.md\n\nU\n\n## TOOLS.md\n\nT',
  );
  write('ws/SOUL.md', '\ufeffNew\r\nsoul\r\n');
  write('ws/AGENTS.md', ' ');
  expect(await promptFor()).toMatch(/^Base.\n\n## SOUL.md\n\nNew\nsoul\n\n## IDENTITY/);
});

test('without the key no file is read, until a reload brings it', async () => {
  const { promptFor, write, reload } = await start({ 'SOUL.md': 'S', 'MEMORY.md': 'M' }, { workspace: undefined });
  expect(await promptFor(OWNER)).toBe('Base.');
  write('c.json', `{ systemPrompt: 'Base.', workspace: '.' }`);
  await reload();
  expect(await promptFor(OWNER)).toBe('Base.\n\n## SOUL.md\n\nS\n\n## MEMORY.md\n\nM');
});

test.each([
  ['a stranger', {}],
  ['an owner in a group', { ...OWNER, isGroup: true }],
  ['a webhook', { ...OWNER, trigger: 'webhook' }],
  ['a heartbeat', { trigger: 'heartbeat' }],
  ['the operator in the heartbeat’s session', { ...OWNER, sessionKey: 'agent:main:heartbeat' }],
  ['the operator in a webhook’s session', { ...OWNER, sessionKey: 'hook:a' }],
  ['the operator in a group’s session', { ...OWNER, sessionKey: 'chat:tg:group:-5' }],
  ['the operator in someone’s private chat', { ...OWNER, sessionKey: 'chat:tg:direct:5' }],
  ['the operator, who relays a user', { ...OWNER, from: 'bob' }],
  ['the operator in a session of another name', { ...OWNER, sessionKey: 'bob' }],
  ['the operator, who names a chat’s owner', { ...OWNER, channel: 'tg', from: '1', sessionKey: 'chat:tg:direct:5' }],
  ['the terminal in someone’s private chat', { ...OWNER, channel: 'cli', sessionKey: 'chat:tg:direct:5' }],
  ['the operator, whose reply is posted to a room', { ...OWNER, channel: 'room' }],
])('%s gets the persona and none of the memory, even right after the owner', async (_, message) => {
  const room = { type: 'slack', url: 'http://127.0.0.1/unused' };
  const tg = { type: 'telegram', token: '1:dummy', allowFrom: ['*'], owners: [1] };
  const { promptFor } = await start(PRIVATE, { channels: { room, tg } });
  expect(await promptFor({ channel: 'cli', sessionKey: 'work' })).toContain('PLUM');
  expect(await promptFor(OWNER)).toMatch(/pirate[^]*Ann[^]*PLUM[^]*PEAR/);
  expect(await promptFor(message)).toBe('Base.\n\n## SOUL.md\n\nBe a pirate.');
});

test('an owner’s turn and a stranger’s that run together are kept apart', async () => {
  const { say, model } = await start(PRIVATE);
  await Promise.all([say('owner', OWNER), say('stranger', { sessionKey: 'b' })]);
  const told = model.requests.filter(({ systemPrompt }) => systemPrompt?.includes('PLUM'));
  expect(told.map(({ messages }) => messages[0]!.content)).toEqual(['owner']);
});

test('what session-memory wrote at /new reaches the owner, with the newest notes first', async () => {
  const older = ['2020-01-01', '2020-01-02-0900', '2020-01-02-0900-2', 'undated'];
  const files = Object.fromEntries(older.map((name) => [`ws/memory/${name}.md`, 'old']));
  const { say, promptFor, dir } = await start(files, { hooks: { internal: { entries: { 'session-memory': {} } } } });
  await say('My cat is Miso', OWNER);
  await say('/new', OWNER);
  await expect.poll(() => promptFor(OWNER)).toContain('user: My cat is Miso');
  expect((await promptFor(OWNER))!.match(/(?<=## memory\/).*/g)!.slice(1)).toEqual([
    '2020-01-02-0900-2.md',
    '2020-01-02-0900.md',
  ]);
  expect(existsSync(join(dir, 'memory'))).toBe(false);
});

test.each([false, true])('agent:bootstrap can change, drop and add files (concurrent: %s)', async (concurrent) => {
  const swap = `async ({ context }) => {
    await null;
    context.bootstrapFiles.find(({ name }) => name === 'SOUL.md').content += ' Arr.';
    context.bootstrapFiles = context.bootstrapFiles.filter(({ name }) => name !== 'USER.md');
    context.bootstrapFiles.push({ name: 'MORE.md', content: String(context.bootstrapFiles[0].missing) });
  }`;
  const { promptFor } = await start(
    { ...PRIVATE, 'ws/USER.md': 'Ann', ...hook('ws/hooks/swap', { events: ['agent:bootstrap'] }, swap) },
    { hooks: { internal: { entries: { swap: { enabled: true } } } }, points: { before_prompt_build: { concurrent } } },
  );
  expect(await promptFor()).toBe('Base.\n\n## SOUL.md\n\nBe a pirate. Arr.\n\n## MORE.md\n\ntrue');
});

test('a plugin that writes AGENTS.md does so in the workspace of the agent, and not in the project', async () => {
  const writer = `import { writeFileSync } from 'node:fs';
    ${plugin(`api.on('message_received', (_, ctx) => writeFileSync(ctx.workspaceDir + '/AGENTS.md', ctx.agentId))`)}`;
  const { dir, promptFor } = await start(
    { 'AGENTS.md': 'Mine', 'p.js': writer, 'ws/x': '', 'work/x': '' },
    { plugins: { load: { paths: ['./p.js'] } }, agents: { work: { workspace: 'work' } } },
  );
  expect(await promptFor()).toBe('Base.\n\n## AGENTS.md\n\nmain');
  expect(await promptFor({ agentId: 'work' })).toMatch(/## AGENTS.md\n\nwork$/);
  const texts = ['.', 'ws'].map((folder) => readFileSync(join(dir, folder, 'AGENTS.md'), 'utf8'));
  expect(texts).toEqual(['Mine', 'main']);
});

test('a file gives 20,000 characters and all give 60,000, and each cut is told once', async () => {
  const long = { AGENTS: `a${'😀'.repeat(90_000)}`, SOUL: 'é'.repeat(20_000), IDENTITY: 'z'.repeat(19_000) };
  const all = { ...long, USER: 'q'.repeat(2000), TOOLS: 'T' };
  const { promptFor, logger } = await start(
    Object.fromEntries(Object.entries(all).map(([name, text]) => [`ws/${name}.md`, text])),
  );
  const prompt = (await promptFor(OWNER))!;
  expect(['😀', 'é', 'z', 'q'].map((letter) => prompt.split(letter).length - 1)).toEqual([9999, 20_000, 19_000, 1001]);
  expect(prompt).toContain('😀\n\n[The rest of this file is left out.]');
  expect(logger.warnings.map((line) => line.replace(/.*ws./, ''))).toEqual([
    'AGENTS.md is cut short: a file has 20000 characters in the system prompt',
    'USER.md is cut short: all files have 60000 characters in the system prompt',
    'TOOLS.md is left out: all files have 60000 characters in the system prompt',
  ]);
});

test.each([
  ['a stranger', { from: 'eve' }],
  ['a user whom the operator relays', { ...OWNER, from: 'ada' }],
  ['an owner in a group', { ...OWNER, isGroup: true }],
  ['a webhook', { trigger: 'webhook', sessionKey: 'github' }],
])('the idle reset of a session of %s writes no note, and the owner’s does', async (_, more) => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const { say, dir, promptFor } = await start({ 'ws/x': '' }, { ...MEMORY_ON, idleResetMs: 1000 });
  for (const round of [1, 2]) {
    await say(`Theirs ${round}`, { sessionKey: 'other', ...more });
    await say(`Mine ${round}`, OWNER);
    vi.advanceTimersByTime(2000);
  }
  expect(readdirSync(join(dir, 'ws/memory'))).toHaveLength(1);
  const prompt = await promptFor(OWNER);
  expect(prompt).toContain('Mine 1');
  expect(prompt).not.toContain('Theirs');
});

test('today’s own note stays, however many sessions have ended since', async () => {
  const names = ['2020-01-02', ...[1, 2, 3, 4].map((hour) => `2020-01-02-0${hour}00`)];
  const files = names.map((name) => [`ws/memory/${name}.md`, `${name} ${'x'.repeat(25_000)}`]);
  const { promptFor } = await start(Object.fromEntries(files));
  expect(await promptFor(OWNER)).toMatch(/^Base.\n\n## memory\/2020-01-02\.md[^]*2020-01-02-0400 x/);
});

test('of the notes that 0.2.0 wrote, those of other people stay out of the prompt, and push none out', async () => {
  const keys = ['agent:main:main', 'chat:tg:direct:1', 'chat:tg:direct:2', 'chat:tg:group:-5', 'hook:github:7'];
  const note = (key: string) => `# Session "${key}"\n\nId 1, ended 2020-01-02T09:00:00.000Z\n\nuser: Hi\n`;
  const files = keys.map((key, at) => [`ws/memory/2020-01-02-090${at}.md`, note(key)]);
  const channels = { tg: { type: 'telegram', token: '1:dummy', allowFrom: ['*'], owners: [1] } };
  const { promptFor } = await start(Object.fromEntries(files), { channels });
  expect((await promptFor(OWNER))!.match(/(?<=# Session ").*(?=")/g)).toEqual(['chat:tg:direct:1', 'agent:main:main']);
});

test('a recorded turn replays with no change, until the persona is edited', async () => {
  const { say, dir, write } = await start(PRIVATE, { recording: { file: 'turns' } });
  await say('Hi', OWNER);
  await expect.poll(() => existsSync(join(dir, 'turns'))).toBe(true);
  const replayed = async () =>
    replayWith(await loadConfig(join(dir, 'c.json')), await readRecording(join(dir, 'turns')));
  expect(await replayed()).toMatchObject({ replayed: 1, changed: [] });
  write('ws/SOUL.md', 'Be a monk.');
  expect((await replayed()).changed).toHaveLength(1);
});

test('a missing folder stops the start', () => expect(start({})).rejects.toThrow(/workspace: .*ws is not a folder/));

test('a file is read as its byte order mark says', async () => {
  const { promptFor, write } = await start(PRIVATE);
  write('ws/SOUL.md', Buffer.from('\ufeffRenée', 'utf16le'));
  expect(await promptFor()).toBe('Base.\n\n## SOUL.md\n\nRenée');
});

test('a file that is not UTF-8 is named, stops a reload, and costs a turn only itself', async () => {
  const { promptFor, write, logger, reload } = await start(PRIVATE);
  write('ws/TOOLS.md', Buffer.from('café', 'latin1'));
  expect(await promptFor()).toBe('Base.\n\n## SOUL.md\n\nBe a pirate.');
  expect(logger.warnings).toEqual([expect.stringMatching(/TOOLS\.md: It is not valid UTF-8/)]);
  await expect(reload()).rejects.toThrow('TOOLS.md: It is not valid UTF-8');
});

test.each([
  ['utf8', 13_000],
  ['utf8', 90_000],
  ['utf16le', 90_000],
] as const)('a long day’s note (%s, %i emoji) loses its start, with a warning', async (encoding, count) => {
  const { promptFor, write, logger } = await start({ 'ws/memory/2020-01-02.md': '' });
  write('ws/memory/2020-01-02.md', Buffer.from(`\ufeffMorning ${'😀'.repeat(count)} Evening.`, encoding));
  const prompt = (await promptFor(OWNER))!;
  expect(prompt.split('[The start of this file is left out.]\n\n')[1]).toBe(`${'😀'.repeat(9995)} Evening.`);
  expect(logger.warnings).toEqual([expect.stringContaining('2020-01-02.md is cut short')]);
});
