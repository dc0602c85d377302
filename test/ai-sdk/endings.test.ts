import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { createAgent } from 'turnstream';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ModelError } from '../../src/models/answer/failure.js';
import { fetchWithPings, fromLanguageModel } from '../../src/ai-sdk.js';
import { httpMock } from '../support/http-mock.js';
import { SERVICES } from '../support/services.js';
import { agentOn, calling, NOW, talkTo } from './rig.js';

describe.each(['anthropic', 'openai', 'responses', 'gemini', 'compatible'])('on %s', (service) => {
  it.each(['length', 'refusal', 'something_new'])('a call that is followed by %s does not run', async (stop) => {
    const { reply, ran } = await talkTo(service, [calling('look', '', { stop }), 'ok']);
    expect(await reply()).toBe('ok');
    expect(ran).toEqual([]);
  });

  it.each([{ ends: 'early' }, { stop: 'error' }, { errorType: 'server_error' }])('%j is a failure', async (end) => {
    const { reply, ran } = await talkTo(service, [calling('look', {}, { text: 'Half a', ...end }), 'ok']);
    expect(await reply()).toMatch(/^failed/);
    expect(ran).toEqual([]);
    expect(await reply()).toBe('ok');
  });

  it.each(['length', 'refusal'])('a reply that is cut by %s says so', async (stop) => {
    const { send } = await talkTo(service, [{ text: 'Half a', stop }]);
    expect(await send()).toMatchObject({ status: 'replied', content: 'Half a', stopReason: stop });
  });
});

describe.each(['anthropic', 'responses', 'gemini', 'groq'])('on %s', (service) => {
  it.each([undefined, 'length'])('only thinking, ending in %s, is asked for again and then fails', async (stop) => {
    const { reply, requests } = await talkTo(service, () => ({ thinking: 'Hm', stop }));
    expect(await reply()).toMatch(/^failed: .*only thinking/);
    expect(requests).toHaveLength(2);
  });
});

it('takes a small server’s own word for a normal end', async () => {
  const { reply, ran } = await talkTo('compatible', [calling('look', {}, { stop: 'eos' }), 'ok']);
  expect(await reply()).toBe('ok');
  expect(ran).toHaveLength(1);
});

it('asks again after a call that Gemini could not read', async () => {
  const { reply } = await talkTo('gemini', [calling('look', '{"a'), 'ok'], { adapter: { maxRetries: 1 } });
  expect(await reply()).toBe('ok');
});

it('compacts when the stop reason says that the window is full', async () => {
  const script = ['one '.repeat(200), { stop: 'model_context_window_exceeded' }, 'A summary', 'two'];
  const { reply, of } = await talkTo('anthropic', script);
  await reply();
  expect(await reply()).toBe('two');
  expect(of('compaction_start')).toMatchObject([{ reason: 'overflow' }]);
});

it('keeps the history when a summary is cut', async () => {
  const { reply, sent } = await talkTo('anthropic', ['PLUM '.repeat(200), { text: 'Half', stop: 'length' }, 'ok']);
  await reply();
  await reply('/compact');
  expect(await reply()).toBe('ok');
  expect(sent()).toContain('PLUM');
});

it('replies after a message that the model goes on refusing', async () => {
  const script = (body) => (JSON.stringify(body).includes('PLUM') ? { stop: 'refusal' } : 'ok');
  const { reply } = await talkTo('anthropic', script);
  expect(await reply('PLUM')).toContain('withheld the answer');
  expect(await reply()).toBe('ok');
});

it.each(Object.keys(SERVICES))('knows an overflow in the words of %s', async (service) => {
  const { send } = await talkTo(service, [], { mock: { contextTokens: 1 } });
  expect(await send()).toMatchObject({ status: 'failed', code: 'context_overflow' });
});

it.each([
  [400, 'input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000', 'context_overflow'],
  [400, 'Input is too long for requested model.', 'context_overflow'],
  [400, "This model's maximum prompt length is 131072", 'context_overflow'],
  [400, 'prompt token count of 9 exceeds the limit of 8', 'context_overflow'],
  [400, 'Range of input length should be [1, 30720]', 'context_overflow'],
  [400, 'Request payload size exceeds the limit: 20971520 bytes.', 'context_overflow'],
  [413, '', 'context_overflow'],
  [429, 'Request too large for gpt-4o on tokens per min', 'context_overflow'],
  [400, 'Something else', 'request_refused'],
  [422, 'Something else', 'request_refused'],
  [404, "Item with id 'rs_1' not found.", 'request_refused'],
  [500, 'Failed to parse tool call arguments as JSON', 'request_refused'],
  [429, 'Too many tokens, please wait before trying again.', 'passing'],
  [429, 'You exceeded your current quota. Please retry in 20s', 'passing'],
  [400, 'tool_use_failed', 'passing'],
  [500, 'Something else', 'passing'],
  [429, 'Quota exceeded for metric: requests, limit: 0', 'final'],
  [400, 'Your credit balance is too low to access the Anthropic API.', 'final'],
  [400, 'API key not valid. Please pass a valid API key.', 'final'],
  [404, 'The model does not exist', 'final'],
  [401, 'Something else', 'final'],
])('reads %i "%s" as %s', (statusCode, message, verdict) => {
  const responseBody = JSON.stringify({ message });
  const error = new ModelError('m', Object.assign(new Error('Bad Request'), { statusCode, responseBody }));
  expect(error.code ?? (error.passing ? 'passing' : 'final')).toBe(verdict);
  expect(error.message).toContain(message);
});

it('tries once when the quota is used up', async () => {
  const script = () => ({ status: 429, code: 'insufficient_quota', headers: NOW });
  const { reply, requests } = await talkTo('openai', script, { adapter: { maxRetries: 3 } });
  expect(await reply()).toContain('HTTP 429');
  expect(requests).toHaveLength(1);
});

it('logs each of the SDK’s warnings once', async () => {
  const { reply, logger } = await talkTo('anthropic', ['one', 'two'], { adapter: { settings: { seed: 1 } } });
  await reply();
  await reply();
  expect(logger.warnings).toEqual([expect.stringContaining('anthropic/claude-opus-5-5: seed (unsupported)')]);
});

describe('pings', () => {
  const watched = ({ baseUrl }) => ({ name: 'mine', baseURL: baseUrl, apiKey: 'dummy', fetch: fetchWithPings() });

  it('are signs of life, as events and as comments', async () => {
    const models = {
      anthropic: (mock) => mock.model(),
      responses: (mock) => createOpenAI(watched(mock))('gpt-5'),
      openrouter: (mock) => createOpenAICompatible(watched(mock))('m'),
    };
    const replies = Object.entries(models).map(async ([service, model]) => {
      const mock = await SERVICES[service]([{ pings: { count: 15, everyMs: 100 }, text: 'ok' }]);
      return agentOn(model(mock), { limits: { modelSilenceMs: 1200 } }).reply();
    });
    expect(await Promise.all(replies)).toEqual(['ok', 'ok', 'ok']);
  });
});

it('counts a key that is missing as a fault that a job can wait out', async () => {
  vi.stubEnv('OPENAI_API_KEY', undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { baseUrl: baseURL, requests } = await httpMock((_body, _at, response) => response.end());
  const agent = createAgent({ model: fromLanguageModel(createOpenAI({ baseURL })('gpt-5')) });
  const willRetry = vi.fn(() => true);
  const { reason } = await agent.send({ sessionKey: 'ada', content: 'Hi' }, { job: { willRetry } });
  expect([reason, requests]).toEqual([expect.stringMatching(/API key is missing/), []]);
  expect(willRetry).toHaveBeenCalledWith(expect.objectContaining({ of: 'model' }));
});
