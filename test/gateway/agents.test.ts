import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/app/config/load.js';
import { openApp } from '../../src/app/app.js';
import { openAiMock, type OpenAiBody } from '../support/openai-mock.js';
import { runCli, scratch, startCli } from '../support/process.js';
import { serve } from '../webhooks/support.js';
import { clientOf, OPERATOR, SENDER, startGateway, tempBackend, WEBHOOKS } from './support.js';

const TOOLS = `export default (api) => { for (const name of ['refund', 'search'])
  api.registerTool({ name, description: name, parameters: { type: 'object', properties: {} }, execute: () => 'Done' }); };`;

/** The mock answers with its model, its prompt and its tools, and hands over when it is told to. */
async function project(config: object = {}) {
  const { provider } = await openAiMock(({ model, messages, tools = [] }: OpenAiBody) => {
    const [, agent] = /^pass to (\w+)/.exec(String(messages.at(-1)!.content)) ?? [];
    if (agent) return { toolCalls: [{ name: 'handoff', arguments: { agent } }] };
    return `${model}, ${messages[0]!.content}, ${tools
      .map((tool) => tool.function.name)
      .sort()
      .join(' ')}`;
  });
  return scratch({
    'turnstream.json5': {
      model: 'mock/small',
      providers: { mock: provider },
      systemPrompt: 'Triage',
      toolsAllow: ['search'],
      handoffs: ['billing'],
      agents: {
        billing: { systemPrompt: 'Bills', model: 'mock/org/big', toolsAllow: ['ref*'], handoffs: ['legal'] },
        legal: { systemPrompt: 'Law', toolsAllow: [] },
      },
      plugins: { load: { paths: ['tools'] } },
      ...config,
    },
    'tools/openclaw.plugin.json': { id: 'tools', configSchema: {} },
    'tools/index.js': TOOLS,
  });
}

const BILLING = 'org/big, Bills, handoff refund';

describe('the command', () => {
  test('hands over to an agent with its own model, prompt and tools, which keeps the session in the next process', async () => {
    const cwd = await project();
    expect(await runCli(['run', 'pass to billing'], { cwd })).toMatchObject({ code: 0, stdout: `${BILLING}\n` });
    expect((await runCli(['run', '--model', 'mock/other', 'hi'], { cwd })).stdout).toBe(
      'other, Bills, handoff refund\n',
    );
  });

  test('chat --agent starts with that agent, and follows a handoff', async () => {
    const chat = startCli(['chat', '--agent', 'billing'], { cwd: await project() });
    chat.child.stdin.write('hi\npass to legal\n');
    await chat.printed(/Law/);
    chat.child.stdin.end('hi\n');
    const { stdout, stderr } = await chat.ended;
    expect(stdout.trim().split(/\s*\n/)).toEqual([BILLING, 'small, Law,', 'small, Law,']);
    expect(stderr).toContain('handoff: billing to legal');
  });

  test('refuses an unknown --agent', async () => {
    expect(await runCli(['run', '--agent', 'nobody', 'hi'], { cwd: await project() })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--agent: There is no agent "nobody". Use one of: main, billing, legal.'),
    });
  });

  test('serves each agent to the operator and to a mapping, and says which acted', async () => {
    const mappings = [{ match: { path: 'invoice' }, agentId: 'Billing', messageTemplate: 'Invoice' }];
    const cwd = await project({
      gateway: { port: 0, token: OPERATOR },
      hooks: { ...WEBHOOKS, mappings },
      log: { file: 'log.jsonl' },
    });
    const running = startCli(['serve'], { cwd });
    const { json, call, say, settled } = clientOf((await running.printed(/Listening on (\S+)\n/))[1]!);

    expect((await say('hi')).content).toBe('small, Triage, handoff search');
    expect((await json('/api/messages', { sessionKey: 'b', content: 'hi', agentId: 'billing' })).content).toBe(BILLING);
    expect((await settled((await json('/hooks/invoice', {}, SENDER)).runId)).content).toBe(BILLING);
    expect((await say('pass to billing')).content).toBe(BILLING);
    expect(await json('/api/messages', { sessionKey: 'b', content: 'hi', agentId: 'nobody' })).toEqual({
      ok: false,
      error: 'unknown agentId. Use one of: main, billing, legal',
    });
    expect((await call('/hooks/agent', { message: 'hi', agentId: 'billing' }, SENDER)).status).toBe(400);
    expect(await (await call('/metrics')).text()).toContain('turnstream_handoffs_total{from="main",to="billing"} 1');

    running.child.kill('SIGTERM');
    await running.ended;
    expect(readFileSync(join(cwd, 'log.jsonl'), 'utf8')).toMatch(/"type":"handoff".*"from":"main","to":"billing"/);
  });
});

test('each mistake in the agents is named at the start', async () => {
  const agents = { billing: { model: 'big', handoffs: ['nobody'] }, Main: {}, 'a b': {}, legal: { model: 'dmeo/x' } };
  const file = join(scratch({ 'c.json5': { handoffs: ['biling'], agents } }), 'c.json5');
  const error = await openApp(await loadConfig(file)).catch((error: Error) => error);
  expect((error as Error).message.replaceAll(`${file}: `, '').split('\n')).toEqual([
    'handoffs[0]: There is no agent "biling". Did you mean "billing"?',
    'agents.billing.model: Write it as provider/id, such as "local/qwen3", not "big"',
    expect.stringContaining('agents.billing.handoffs[0]: There is no agent "nobody".'),
    'agents.Main: "main" is the agent that the top-level keys describe. Choose another name',
    'agents["a b"]: Name an agent with letters, digits, dots, dashes or underscores',
    expect.stringContaining('agents.legal.model: There is no provider "dmeo".'),
  ]);
});

describe('webhooks', () => {
  const agentIds = ['main', 'billing', 'legal'];
  const mapping = { match: { path: 'in' }, messageTemplate: 'Hi' };
  const choosing = {
    mappings: [{ ...mapping, agentId: 'billing', transform: { module: 'choose' } }],
  };
  const loadTransform =
    async () =>
    ({ payload }: any) => ({ agentId: payload.to });

  test.each([
    [undefined, undefined, undefined],
    [undefined, 'MAIN', 'main'],
    [['*'], 'Legal', 'legal'],
    [['Billing'], 'billing', 'billing'],
  ])('with allowedAgentIds %j, a sender who names %s is taken', async (allowedAgentIds, agentId, expected) => {
    const { post, jobs } = await serve({ allowedAgentIds }, { agentIds } as object);
    await post('agent', { message: 'Hi', agentId });
    expect(jobs.map(({ message }) => message.agentId)).toEqual([expected]);
  });

  test.each([
    [undefined, 'agent', 'billing', 'unknown agentId. Use one of: main'],
    [['main', 'billing'], 'agent', 'legal', 'unknown agentId. Use one of: main, billing'],
    [['billing'], 'agent', undefined, 'the agent is not in hooks.allowedAgentIds'],
    [['billing'], 'wake', undefined, 'the agent is not in hooks.allowedAgentIds'],
    [['*'], 'wake', 'billing', 'a wake goes to a session, and cannot name an agent'],
  ])('with allowedAgentIds %j, /%s for %s is refused', async (allowedAgentIds, path, agentId, error) => {
    const { post } = await serve({ allowedAgentIds }, { agentIds } as object);
    expect(await post(path, { message: 'Hi', text: 'Hi', agentId })).toMatchObject({ status: 400, body: { error } });
  });

  test('a transform reaches its mapping’s agent and those that a sender may name', async () => {
    const { post, jobs } = await serve(choosing, { agentIds, loadTransform } as object);
    for (const to of [undefined, 'billing', 'main']) await post('in', { to });
    expect((await post('in', { to: 'legal' })).status).toBe(400);
    expect(jobs.map(({ message }) => message.agentId)).toEqual(['billing', 'billing', 'main']);
  });

  test('with one agent, a mapping that names another is refused', async () => {
    await expect(serve(choosing, { loadTransform })).rejects.toThrow('no agent "billing". Use one of: main');
  });

  test.each([
    [{ mappings: [{ ...mapping, agentId: 'nobody' }] }, 'no agent "nobody". Use one of: main, billing, legal'],
    [{ mappings: [{ ...mapping, agentId: 'legal' }], allowedAgentIds: ['main'] }, 'not in hooks.allowedAgentIds'],
    [{ mappings: [{ action: 'wake' as const, textTemplate: 'Hi', agentId: 'legal' }] }, 'cannot name an agent'],
    [{ allowedAgentIds: ['biling'] }, 'hooks.allowedAgentIds: there is no agent "biling"'],
  ])('%j stops the start', (config, error) => expect(serve(config, { agentIds } as object)).rejects.toThrow(error));
});

test('no request can set locals', async () => {
  const { call, hook, settled, hooks } = await startGateway({ script: ['Hi'] });
  const seen: unknown[] = [];
  hooks.on('before_agent_run', (_, { locals }) => void seen.push(locals));
  const locals = { user: 'admin' };
  expect((await call('/api/messages', { sessionKey: 's', content: 'Hi', locals })).status).toBe(400);
  await settled((await hook({ message: 'Hi', locals })).runId);
  expect(seen).toEqual([undefined]);
});

test('the inbox leaves out the locals of a job that an app adds', async () => {
  const { inbox } = await tempBackend();
  await inbox.add([{ runId: 'r', message: { sessionKey: 's', content: 'Hi', locals: { key: 'secret' } } }]);
  expect((await inbox.claim(1))[0]!.job.message).toEqual({ sessionKey: 's', content: 'Hi' });
});
