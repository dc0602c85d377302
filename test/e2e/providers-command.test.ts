import { expect, it } from 'vitest';
import { chooseModel } from '../../src/app/agent/choose-model.js';
import { using } from '../cli/plugin.js';
import { recordingLogger } from '../support/logger.js';
import { runCli, scratch } from '../support/process.js';
import { SERVICES } from '../support/services.js';
import { calling } from '../ai-sdk/rig.js';

const run = (config, { files = {}, env = {} } = {}) =>
  runCli(['run', 'hi'], { cwd: scratch({ 'turnstream.json5': config, ...files }), env });
const OK = { code: 0, stdout: 'ok\n' };

it.each([
  ['responses', 'gpt-5', { authorization: 'Bearer dummy' }],
  ['gemini', 'gemini-3-flash-preview', { 'x-goog-api-key': 'dummy' }],
])('speaks to %s with the key and the URL of the config', async (service, id, headers) => {
  const [mock, other] = [
    await SERVICES[service]([calling('look', {}, { thinking: 'Hm' }), 'ok']),
    await SERVICES[service]([]),
  ];
  const env = { OPENAI_API_KEY: 'other', OPENAI_BASE_URL: other.baseUrl, GOOGLE_GENERATIVE_AI_API_KEY: 'other' };
  expect(await run({ ...using(mock), model: `local/${id}` }, { env })).toEqual({ ...OK, stderr: '' });
  expect(mock.requests).toMatchObject([{ headers }, { headers }]);
});

it('falls back, and asks Anthropic to cache unless it is told not to', async () => {
  const [down, up] = [await SERVICES.anthropic([{ status: 529 }]), await SERVICES.anthropic(['ok'])];
  const providers = { down: { ...down.provider, maxRetries: 0, cache: false }, up: up.provider };
  const result = await run({ model: 'down/m', fallbacks: ['up/m'], providers });
  expect(result).toEqual({ ...OK, stderr: expect.stringContaining('up/m takes over') });
  expect(down.requests[0].body).not.toHaveProperty('cache_control');
  expect(up.requests[0].body.cache_control).toEqual({ type: 'ephemeral' });
});

it('stops caching for a server that refuses it', async () => {
  const error = 'cache_control: Extra inputs are not permitted';
  const mock = await SERVICES.anthropic((body) => (body.cache_control ? { status: 400, error } : 'ok'));
  expect(await run(using(mock))).toEqual({ ...OK, stderr: expect.stringContaining('refuses prompt caching') });
});

it('offers Anthropic an MCP tool whose schema is a union', async () => {
  const server = `
    import { createInterface } from 'node:readline';
    const inputSchema = { type: 'object', anyOf: ['id', 'name'].map((key) => ({ properties: { [key]: { type: 'string' } }, required: [key] })) };
    for await (const line of createInterface({ input: process.stdin })) {
      const { id, method, params } = JSON.parse(line);
      const result = {
        initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'crm', version: '1' } },
        'tools/list': { tools: [{ name: 'find', inputSchema }] },
        'tools/call': { content: [{ type: 'text', text: 'Found ' + params?.arguments?.name }] },
      }[method];
      const answer = result ? { result } : { error: { code: -32601, message: 'No such method' } };
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
    }`;
  const mock = await SERVICES.anthropic([calling('crm__find', { name: 'Ada' }), 'ok']);
  const mcpServers = { crm: { command: process.execPath, args: ['crm.mjs'] } };
  expect(await run({ ...using(mock), mcpServers }, { files: { 'crm.mjs': server } })).toMatchObject(OK);
  expect(mock.requests[1].body.messages[2].content).toMatchObject([{ content: 'Found Ada' }]);
});

const choose = (config) => chooseModel({ config, configFile: 'FILE' } as any, undefined, recordingLogger());

it.each([
  ['nobody/m', 'FILE: fallbacks.0: There is no provider "nobody"'],
  ['m', 'FILE: fallbacks.0: Write it as provider/id'],
])('refuses the fallback %s at the start', async (fallback, message) => {
  await expect(choose({ fallbacks: [fallback] })).rejects.toThrow(message);
});

it.each([
  [{ api: 'openai-compatible', baseUrl: 'https://api.openai.com/v1' }, 8192],
  [{ api: 'openai-compatible', baseUrl: 'http://127.0.0.1:8080/v1' }, undefined],
  [{ api: 'openai-compatible', baseUrl: 'http://127.0.0.1:8080/v1', pricedAs: 'openai' }, 8192],
  [{ api: 'openai-responses' }, 8192],
  [{ api: 'openai-responses', pricedAs: false }, undefined],
])('looks up the window of gpt-4 at %j, with no request', async (openai, contextTokens) => {
  const { model } = await choose({ model: 'openai/gpt-4', providers: { openai } });
  expect(model.describe({ provider: 'openai', model: 'gpt-4' }).contextTokens).toBe(contextTokens);
});
