import { expect, test } from 'vitest';
import { runCli, scratch } from '../support/process.js';
import { plugin } from '../openclaw/plugins/support.js';

const project = (files: Record<string, string>, entries = {}) => ({
  cwd: scratch({ ...files, 'turnstream.json5': { plugins: { load: { paths: Object.keys(files) }, entries } } }),
});

test('plugins list shows order, tools and what will not work, and starts no service', async () => {
  const tool = `api.registerTool(() => ({ name: 'look', execute() {} }));`;
  const options = project(
    {
      'a.ts': plugin(`api.on('message_sent', () => {}); api.on('before_tool_call', () => {}); ${tool}
        api.registerCommand({ name: 'hi', handler() {} }); api.registerCli(() => {}, { commands: ['notes', 'check'] });
        api.registerHttpRoute({ path: 'a/', auth: 'plugin', match: 'prefix', handler() {} }); api.registerGatewayMethod();
        api.registerService({ id: 's', start: () => process.exit(9) }); setInterval(() => {}, 1000); console.log('noise')`),
      'b.ts': plugin(`api.on('before_tool_call', () => {}, { priority: 5 }); api.on('agent_end', () => {}); ${tool}`),
      'c.ts': '!',
    },
    { a: { openRoutes: true }, c: { enabled: false } },
  );
  const { stdout, code } = await runCli(['plugins', 'list'], options);
  expect(stdout.replace(/ +source .*\n/g, '')).toBe(`a: loaded
  points    before_tool_call (2 of 2; blocks if it fails)
            message_sent (1 of 1)
  tools     look
  commands  /hi
  services  s
  cli       turnstream notes
            turnstream check (never runs: that name is taken)
  routes    /a and below (open)
  inert     registerGatewayMethod does nothing here: the gateway has no RPC methods

b: loaded
  points    before_tool_call (1 of 2; priority 5; blocks if it fails)
  warning   Its agent_end handler WILL NOT RUN without permission. To give it, put this in the config: plugins: { entries: { "b": { hooks: { allowConversationAccess: true } } } }
            Its tool look is left out: that name is taken by a

c: disabled
  reason    its entry says enabled: false
`);
  expect(code).toBe(0);
});

test('a broken plugin stops run with its reason, and is listed as failed', async () => {
  const options = project({ 'guard.ts': plugin(`throw new Error('no key')`) });
  const [run, list] = await Promise.all([
    runCli(['run', 'hi'], options),
    runCli(['plugins', 'list', '--json'], options),
  ]);
  expect(run).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^Plugin guard .* did not load: no key\n.*optional: true.*\n$/),
  });
  expect([list.code, JSON.parse(list.stdout)]).toMatchObject([
    1,
    [{ id: 'guard', status: 'failed', reason: 'no key' }],
  ]);
});

test('run lets unawaited work finish, and exits though a timer is left', async () => {
  const code = `import { redact } from 'turnstream/plugins';
    ${plugin(`setInterval(() => {}, 1000);
      api.on('message_sending', () => ({ content: typeof redact }));
      api.on('message_sent', () => void setTimeout(() => console.error('flushed'), 50));`)}`;
  expect(await runCli(['run', 'hi'], project({ 'p.mjs': code }))).toMatchObject({
    code: 0,
    stdout: 'function\n',
    stderr: expect.stringContaining('flushed'),
  });
});

test('a plugin’s own command runs with its arguments, and starts no service', async () => {
  const { cwd } = project({
    'notes.ts': plugin(`api.registerService({ id: 's', start: () => process.exit(9) });
      api.registerCli(async ({ program, config }) => program.command('notes').command('find <word>').option('--most <n>')
        .action(async (word, { most }) => console.log(word, most, config.plugins.load.paths)), { commands: ['notes'] });`),
  });
  const [found, unknown] = await Promise.all([
    runCli(['notes', 'find', 'plum', '--most', '2', '--config', `${cwd}/turnstream.json5`]),
    runCli(['srve'], { cwd }),
  ]);
  expect(found).toEqual({ code: 0, stdout: "plum 2 [ 'notes.ts' ]\n", stderr: '' });
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('Did you mean serve?') });
});

test('an unknown command says so, even where a plugin that might have it does not load', async () => {
  const { code, stderr } = await runCli(['notes'], project({ 'notes.ts': '!' }));
  expect(stderr).toMatch(/^"notes" is not one of turnstream's own commands, .*\nPlugin notes .* did not load/);
  expect(code).toBe(1);
});
