import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { delimiter, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { root } from '../../docs/support.js';
import { anthropicMock } from '../../support/anthropic-mock.js';
import { httpMock } from '../../support/http-mock.js';
import { scratch, startNode } from '../../support/process.js';
import { responsesMock } from '../../support/responses-mock.js';
import { codeOf } from './checkout.js';
import { PROJECT } from './configs.js';
import { firstSafe, guardsAnAgent, quickStart } from './examples.js';
import { cli, lines, outputOf, prints, start, type Check } from './programs.js';

const DEMO = 'I am demo, an offline model that follows a few rules. You said:';
const TOKEN = 'dummy-operator-token';
const headers = { authorization: `Bearer ${TOKEN}` };

/** For a sample that registers on hooks without keeping them. */
const KEEP_HOOKS = { 'createHooks().': 'const hooks = createHooks(); hooks.' };

const ASK_THE_MODEL = `await kit.ask(kit.agentWith({ model }), 'Hi');`;

const runsAsTheTurn = prints(`await kit.ask(kit.agentWith({ turn }), 'call bash {}');`, [
  'replied: The tool bash said: bash ran',
]);

const command = (cwd: string, ...args: string[]) => outputOf(startNode([cli, ...args], { cwd, input: '' }));

/** An environment in which this shell script is on the PATH. */
function withCommand(name: string, script: string) {
  const bin = scratch({ [name]: `#!/bin/sh\n${script}\n` });
  chmodSync(join(bin, name), 0o755);
  return { PATH: `${bin}${delimiter}${process.env.PATH}` };
}

const recordInto = (cwd: string, content: string) =>
  outputOf(start('docs/replay.md:16', { cwd, then: `await kit.ask(agent, '${content}'); await agent.close();` }));

export const SAMPLES: Record<string, Check> = {
  'README.md:17': firstSafe,
  'README.md:60': quickStart,
  'README.md:110': runsAsTheTurn,

  'docs/agent.md:8': prints('', [`ada: ${DEMO} Do I need a coat in Oslo?`, 'replied']),
  'docs/agent.md:120': prints(
    `await kit.ask(kit.agentWith({ tools: { whoami } }), 'call whoami {}', { locals: { user: { name: 'Ada' } } });`,
    ['replied: The tool whoami said: Ada'],
  ),
  async 'docs/agent.md:287'(name) {
    const then = `for (const cents of [5, 9000]) await kit.ask(agent, 'call refund ' + JSON.stringify({ cents }));`;
    expect((await start(name, { then }).ended).stdout).toMatch(/refund said: \{"refunded":5\}\n.*refund failed/);
  },

  async 'docs/built-in-plugins.md:32'(name) {
    const cwd = scratch(PROJECT);
    const then = `const agent = kit.agentWith({ hooks });
      await kit.ask(agent, 'Can umbrellas be returned? My order is ZZ12-3456');
      await kit.ask(agent, 'call bash {"command":"rm x"}');
      await agent.close();`;
    const output = await outputOf(start(name, { cwd, then }));
    expect(output).toMatch(/within 30 days.*My order is \[redacted\]\n.*The tool bash failed/s);
    expect(readFileSync(join(cwd, 'audit.jsonl'), 'utf8')).toContain('bash');
  },
  'docs/built-in-plugins.md:155': prints(
    `const hooks = kit.createHooks();
    hooks.use(policy);
    const agent = kit.agentWith({ hooks, tools: { bash: kit.tool('bash'), files_read: kit.tool('files_read') } });
    for (const path of ['/srv/ui/a', '/srv/a']) await kit.ask(agent, 'call files_read ' + JSON.stringify({ path }));`,
    [
      'replied: The tool files_read said: files_read ran',
      'replied: The tool files_read failed: Only files under /srv/ui may be used.',
    ],
    { 'toolPolicy({': 'const policy = toolPolicy({' },
  ),

  async 'docs/channels.md:163'(name) {
    const sample = start(name, {
      swap: { 'await createGateway': 'const gateway = await createGateway' },
      then: `const hooks = kit.createHooks();
        const store = (await import('turnstream/node')).jsonlStore('sessions');
        await gateway.start({ agent: kit.agentWith({ hooks, store, deliver: gateway.deliver }), hooks });`,
    });
    await sample.printed(/posted .*You said: Hi\n/);
  },

  'docs/chat-page.md:6': prints(`await kit.chat(chat, '4242 4242 4242 4242');`, [`${DEMO} [redacted]`], {
    'port: 3000 })': 'port: 0 }).unref()',
  }),
  'docs/chat-page.md:25': 'It needs a browser',
  'docs/chat-page.md:84': prints(`await kit.chat(chat, 'Hi'); await kit.printSessions(agent);`, [
    `${DEMO} Hi`,
    '["ada","a"]',
  ]),
  'docs/chat-page.md:151': prints(`await kit.chat(await kit.handler('chatHandler'), 'Hi', transport);`, [`${DEMO} Hi`]),
  'docs/chat-page.md:205': prints(
    `const agent = kit.agentWith();
    for (const user of ['ada', 'bob']) await agent.send({ sessionKey: JSON.stringify([user, 'a']), content: 'Hi' });
    await deleteUser(agent, 'ada');
    await kit.printSessions(agent);`,
    ['["bob","a"]'],
  ),
  'docs/chat-page.md:225': prints('console.log(client.messages.at(-1).content);', [`${DEMO} Please refund order 7`], {
    'const client =': `kit.fetchFrom(await kit.handler('agUiHandler')); const client =`,
  }),

  'docs/deferred-approvals.md:7': prints(
    `console.log((await agent.history('ada')).some((message) => JSON.stringify(message).includes('refund ran')));`,
    ['true'],
    { 'Please refund order 7': 'call refund {}' },
  ),

  'docs/deployment.md:148': 'It needs PostgreSQL, and the optional peers pg and pg-boss',

  async 'docs/directory-hooks.md:24'() {
    const cwd = scratch({ ...PROJECT, 'turnstream.json5': codeOf('docs/directory-hooks.md:109') });
    expect(await startNode([cli, 'run', '/new'], { cwd }).ended).toEqual({
      code: 0,
      stdout: 'Started a new session.\n',
      stderr: 'Welcome back.\n',
    });
  },

  'docs/flows.md:38': prints(`resolve('It broke.').subscribe(console.log);`, ['We will replace it within 3 days.']),
  'docs/flows.md:63': prints(
    `await support.send({ sessionKey: 'ada', content: 'call handoff {"agent":"billing"}' });
    await kit.ask(support, 'call refund {}');`,
    ['replied: The tool refund said: refund ran'],
  ),
  'docs/flows.md:93': prints(`slogan('A café').subscribe(console.log);`, ['Two (short)']),
  'docs/flows.md:121': prints(`refine('A café').subscribe(({ number }) => console.log(number));`, ['1', '2', '3']),
  'docs/flows.md:154': prints(`hedged(kit.agentWith(), kit.agentWith(), 'Hi').subscribe(console.log);`, [`${DEMO} Hi`]),
  'docs/flows.md:174': prints('', ['You have a table.']),
  'docs/flows.md:197': prints('', []),

  async 'docs/gateway.md:189'(name) {
    const channel = await httpMock((_body, _at, response) => response.end());
    const gateway = start(name, {
      env: { OPERATOR_TOKEN: TOKEN, WEBHOOK_TOKEN: 'dummy-webhook-token' },
      swap: { 'http://127.0.0.1:9000': channel.baseUrl, 'port: 8080': 'port: 0' },
      then: `server.on('listening', () => console.log('port ' + server.address().port));`,
    });
    const [, port] = await gateway.printed(/port (\d+)\n/);
    const body = JSON.stringify({ sessionKey: 'ada', content: 'Hi', channel: 'ops' });
    const response = await fetch(`http://127.0.0.1:${port}/api/messages`, { method: 'POST', headers, body });
    expect(await response.json()).toMatchObject({ status: 'replied', content: `${DEMO} Hi` });
    expect(channel.requests).toMatchObject([{ url: '/v1/replies', body: { content: `${DEMO} Hi` } }]);
    gateway.child.kill('SIGTERM');
    await outputOf(gateway);
  },

  'docs/guard-an-agent.md:6': guardsAnAgent,
  'docs/guard-an-agent.md:115': prints(
    `const hooks = kit.createHooks();
    hooks.on('before_tool_call', () => ({ requireApproval: { title: 'Pay?' } }));
    const [{ guardTools }, { z }] = [await import('turnstream/ai-sdk'), await import('zod')];
    const { pay } = guardTools(hooks, { pay: { inputSchema: z.looseObject({}), execute: () => 'paid' } }, ctx);
    console.log(await pay.execute({ euros: 5 }, { toolCallId: '1', messages: [] }));`,
    ['Pay? {"euros":5}', 'paid'],
  ),
  'docs/guard-an-agent.md:170': prints('', []),

  'docs/guards.md:73': prints(
    `for (const branch of ['main', 'fix'])
      await kit.ask(kit.agentWith({ hooks }), 'call git_push ' + JSON.stringify({ branch }));`,
    ['replied: The tool git_push failed: Push to a branch.', 'replied: The tool git_push said: git_push ran'],
  ),
  'docs/guards.md:91': prints(
    `hooks.use(function pay(api) { api.addTools({ pay: kit.tool('pay') }); });
    await kit.ask(agent, 'call pay {"euros":5}');`,
    ['Send the money? {"euros":5}', 'replied: The tool pay said: pay ran'],
  ),
  'docs/guards.md:146': prints(
    `for (const content of ['Kind', 'Rude'])
      console.log((await kit.agentWith({ hooks }).send({ sessionKey: 'ada', content })).status);`,
    ['replied', 'cancelled'],
    KEEP_HOOKS,
  ),
  'docs/guards.md:173': prints(
    `const agent = kit.agentWith({ hooks });
    const shown = [];
    agent.events$.subscribe((event) => event.type === 'reply_delta' && shown.push(event.text));
    await kit.ask(agent, 'PIN 1234');
    console.log(shown.at(-1));`,
    [`replied: ${DEMO} PIN ####`, '####'],
    KEEP_HOOKS,
  ),

  'docs/hooks.md:11': prints('', ["{ query: 'rx', limit: 50 }"]),
  'docs/hooks.md:52': prints(`await kit.ask(kit.agentWith({ hooks }), 'Hi');`, [`replied: ${DEMO} Hi`]),
  'docs/hooks.md:101': prints(
    `const hooks = kit.createHooks();
    hooks.on('before_tool_call', noShell);
    await kit.ask(kit.agentWith({ hooks }), 'call bash {}');`,
    ['replied: The tool bash failed: No shell.'],
  ),
  async 'docs/hooks.md:120'(name) {
    const moderator = createServer(async (request, response) => {
      response.writeHead((await text(request)) === 'Rude' ? 403 : 200).end();
    });
    await once(moderator.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void moderator.close().closeAllConnections());
    const then = `for (const content of ['Kind', 'Rude'])
      console.log(!!(await hooks.dispatch('message_sending', { to: 'ada', content }))?.cancel);`;
    const swap = { ...KEEP_HOOKS, ':9000': `:${(moderator.address() as AddressInfo).port}` };
    await prints(then, ['false', 'true'], swap)(name);
  },
  'docs/hooks.md:173': prints('approved$.subscribe(console.log);', ['Kind']),
  'docs/hooks.md:194': prints(
    `await kit.ask(kit.agentWith({ hooks, tools: { refund } }), 'call refund {"order":"A1","cents":9000}');`,
    ['replied: The tool refund said: Refunded 5000 cents.'],
  ),
  'docs/hooks.md:247': prints(
    `hooks.on('before_model_resolve', () => ({ modelOverride: 'high' }), { priority: 2 });
    hooks.on('before_model_resolve', () => ({ modelOverride: 'low' }), { priority: 1 });
    console.log((await hooks.dispatch('before_model_resolve', { prompt: 'Hi' })).modelOverride);`,
    ['low'],
  ),
  'docs/hooks.md:260': prints('', ['hello!']),

  'docs/inspector.md:112': prints(
    `console.log((await gateway.fetch(new Request('http://127.0.0.1/inspector'))).status);
    await gateway.stop();`,
    ['200'],
  ),

  'docs/limits.md:10': prints(`await kit.ask(agent, 'Hi');`, [`replied: ${DEMO} Hi`]),

  async 'docs/mcp.md:30'(name) {
    // The reference server stands in for the one that the sample names.
    const everything = join(root, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js');
    const sample = start(name, {
      env: withCommand('mcp-server-filesystem', `exec "${process.execPath}" "${everything}"`),
      swap: {
        '// After the agent has closed:': `await kit.ask(kit.agentWith({ hooks }), 'call files__echo {"message":"Hi"}');`,
      },
    });
    expect(await outputOf(sample)).toBe('replied: The tool files__echo said: Echo: Hi\n');
  },

  async 'docs/models.md:67'(name) {
    const { baseUrl, requests } = await anthropicMock(['From afar']);
    const sample = start(name, {
      env: { ANTHROPIC_API_KEY: 'dummy' },
      swap: { 'createAnthropic({': `createAnthropic({ baseURL: '${baseUrl}',` },
      then: `await kit.ask(agent, 'Hi');`,
    });
    expect(await outputOf(sample)).toBe('replied: From afar\n');
    expect(requests).toMatchObject([{ body: { model: 'claude-sonnet-4-5', max_tokens: 4000 } }]);
  },
  'docs/models.md:86': prints(`await kit.ask(agent, 'Hi'); await kit.ask(agent, 'Hi'.repeat(1001));`, [
    'replied: local/qwen3',
    'replied: claude/claude-sonnet-4-5',
  ]),
  async 'docs/models.md:147'(name) {
    const { baseUrl, requests } = await anthropicMock(['From afar']);
    const env = { ANTHROPIC_BASE_URL: baseUrl, ANTHROPIC_API_KEY: 'dummy' };
    expect(await outputOf(start(name, { env, then: ASK_THE_MODEL }))).toBe('replied: From afar\n');
    expect(JSON.stringify(requests[0].body)).toContain('"cache_control":{"type":"ephemeral"}');
  },
  async 'docs/models.md:261'(name) {
    const { baseUrl } = await responsesMock(['From afar']);
    const swap = { 'createOpenAI({': `createOpenAI({ baseURL: '${baseUrl}', apiKey: 'dummy',` };
    await prints(ASK_THE_MODEL, ['replied: From afar'], swap)(name);
  },
  'docs/models.md:291': prints(`await kit.ask(kit.agentWith({ model: shout }), 'Hi');`, ['replied: HI']),

  async 'docs/observing.md:37'(name) {
    const then = `await kit.ask(agent, 'Hi'); console.log(await register.metrics()); await agent.close();`;
    const output = await outputOf(start(name, { then }));
    expect(output).toMatch(/^\{"level":30.*turn_end/m);
    expect(output).toContain('turnstream_turns_total{status="replied"} 1');
  },
  'docs/observing.md:143': prints(
    `hooks.on('before_tool_call', () => ({ block: true }));
    await hooks.dispatch('before_tool_call', { toolName: 'bash', params: {} });`,
    ['inserted before_tool_call vetoed'],
  ),

  'docs/pipe.md:7': runsAsTheTurn,
  'docs/pipe.md:30': prints(`await kit.ask(agent, 'Hi');`, [`replied: ${DEMO} Hi`]),
  'docs/pipe.md:52': prints(`await kit.ask(kit.agentWith({ turn: fastestOfTwo }), 'Hi');`, [`replied: ${DEMO} Hi`]),
  'docs/pipe.md:108': prints(
    `const { defaultTurn } = await import('turnstream');
    const agent = kit.agentWith({ turn: (s) => [ping, remember, ...defaultTurn(s)] });
    await kit.ask(agent, 'ping');
    await kit.ask(agent, 'Hi');`,
    ['replied: pong', `replied: ${DEMO} Recalled. Hi`],
  ),

  async 'docs/plugins.md:13'() {
    const cwd = scratch({ ...PROJECT, 'turnstream.json5': codeOf('docs/plugins.md:36') });
    expect(await command(cwd, 'run', '/ping')).toBe('pong\n');
    expect(await command(cwd, 'run', 'call branch_name {"ticket":7}')).toContain('said: fix/7');
    expect(await command(cwd, 'run', 'call branch_name {"ticket":7,"command":"push --force"}')).toContain(
      'failed: No force pushes.',
    );
  },
  async 'docs/plugins.md:75'(name) {
    const cwd = scratch({
      'turnstream.json5': { plugins: { load: { paths: ['plugins'] }, entries: { limit: { config: { most: 1 } } } } },
      'plugins/limit.ts': codeOf(name),
      ...PROJECT,
    });
    expect(await command(cwd, 'run', 'call branch_name {"ticket":1}\ncall branch_name {"ticket":2}')).toBe(
      lines('The tool branch_name said: fix/1', 'The tool branch_name failed: This session has made 1 calls.'),
    );
  },
  async 'docs/plugins.md:93'(name) {
    const cwd = scratch({
      'turnstream.json5': { plugins: { load: { paths: ['plugins'] } }, gateway: { port: 0, token: TOKEN } },
      'plugins/revision.ts': codeOf(name),
    });
    const env = withCommand('git', 'printf abc123');
    expect(await outputOf(startNode([cli, 'revision'], { cwd, env }))).toBe('abc123\n');
    const [url] = await startNode([cli, 'serve'], { cwd, env }).printed(/http:\/\/127\.0\.0\.1:\d+/);
    expect(await (await fetch(`${url}/revision`, { headers })).text()).toBe('abc123');
  },
  async 'docs/plugins.md:246'(name) {
    const cwd = scratch({
      'plugins/echo.ts': `export default (api) => {
        console.log('loaded');
        api.on('message_received', ({ content }) => console.log(content));
      };`,
    });
    expect(await outputOf(start(name, { cwd }))).toBe(lines('loaded', 'Hello', 'loaded'));
  },

  async 'docs/replay.md:16'() {
    const cwd = scratch();
    await recordInto(cwd, 'Hi');
    expect(JSON.parse(readFileSync(join(cwd, 'today.jsonl'), 'utf8'))).toMatchObject({ message: { content: 'Hi' } });
  },
  async 'docs/replay.md:57'(name) {
    const cwd = scratch();
    await recordInto(cwd, 'call bash {"command":"ls"}');
    await outputOf(start(name, { cwd }));
    await recordInto(cwd, 'call bash {"command":"rm x"}');
    expect(await start(name, { cwd }).ended).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('The tool policy denies this call to bash.'),
    });
  },

  'docs/sessions.md:12': prints('console.log(sessions.length, messages.length, deleted);', ["1 2 [ 'ada' ]"], {
    'const { sessions': `await agent.send({ sessionKey: 'ada', content: 'Hi' }); const { sessions`,
  }),
  'docs/sessions.md:94': prints(
    `const message = { sessionKey: 's', from: 'ada', content: '/whoami', commandAuthorized: true };
    console.log((await kit.agentWith({ hooks }).send(message)).content);`,
    ['ada'],
    KEEP_HOOKS,
  ),

  // These make their own assertions.
  'docs/testing.md:26': prints('', []),
  async 'docs/testing.md:75'(name) {
    expect(await start(name).ended).toMatchObject({ code: 0, stdout: '' });
  },
  'docs/testing.md:110': prints('', []),
  'docs/testing.md:158': prints('', []),

  async 'docs/transcripts.md:6'(name) {
    const cwd = scratch();
    await outputOf(start(name, { cwd }));
    const roles = (await outputOf(start(name, { cwd }))).match(/(?<=role: ')\w+/g);
    expect(roles).toEqual(['user', 'assistant', 'user', 'assistant']);
  },

  'docs/tutorial.md:70': 'It runs as a part of its test, which is the next sample',
  async 'docs/tutorial.md:132'(name) {
    const { stdout } = await start(name).ended;
    expect(stdout, stdout).toMatch(/ pass 2\n. fail 0\n/);
  },

  async 'docs/webhooks.md:172'(name) {
    const mappings = [{ match: { path: 'alert' }, messageTemplate: 'Unused', transform: { module: 'alert.ts' } }];
    const cwd = scratch({
      'turnstream.json5': {
        gateway: { port: 0, token: TOKEN },
        hooks: { enabled: true, token: 'dummy-webhook-token', allowRequestSessionKey: true, mappings },
      },
      'hooks/transforms/alert.ts': codeOf(name),
    });
    const [url] = await startNode([cli, 'serve'], { cwd }).printed(/http:\/\/127\.0\.0\.1:\d+/);
    const post = (severity: string) =>
      fetch(`${url}/hooks/alert`, {
        method: 'POST',
        headers: { authorization: 'Bearer dummy-webhook-token' },
        body: JSON.stringify({ id: '7', severity, title: 'Disk full' }),
      });
    expect((await post('info')).status).toBe(204);
    const { runId } = await (await post('page')).json();
    await expect
      .poll(async () => (await fetch(`${url}/api/runs/${runId}`, { headers })).json(), { timeout: 60_000 })
      .toMatchObject({ sessionKey: 'hook:alert:7', content: expect.stringContaining('Alert: Disk full') });
  },

  async 'docs/workspace.md:72'(name) {
    const { provider, requests } = await anthropicMock(['From afar']);
    const cwd = scratch({
      ...PROJECT,
      'turnstream.json5': {
        model: 'far/claude-sonnet-4-5',
        providers: { far: provider },
        workspace: './workspace',
        hooks: { internal: { enabled: true, entries: { greet: { enabled: true } } } },
      },
      'hooks/greet/HOOK.md': PROJECT['hooks/greet/HOOK.md'].replace('command:new', 'agent:bootstrap'),
      'hooks/greet/handler.ts': codeOf(name),
    });
    await command(cwd, 'run', 'Hi');
    expect(JSON.stringify(requests[0].body)).toMatch(/Be brief\..*TODAY\.md/);
  },
};
