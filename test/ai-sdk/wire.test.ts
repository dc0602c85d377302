import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { fromLanguageModel } from '../../src/ai-sdk.js';
import { createAgent, createHooks } from '../../src/index.js';
import { anthropicMock } from '../support/anthropic-mock.js';
import { recordingLogger } from '../support/logger.js';
import { openAiMock } from '../support/openai-mock.js';

const PROTOCOLS = {
  openai: {
    serve: openAiMock,
    model: (baseURL) => createOpenAICompatible({ name: 'local', baseURL, apiKey: 'dummy' }).chatModel('m'),
  },
  anthropic: { serve: anthropicMock, model: (baseURL) => createAnthropic({ baseURL, apiKey: 'dummy' })('m') },
};
const NOW = { 'retry-after': '0' };
const PIXEL = { data: 'iVBORw0KGgo=', mimeType: 'image/png' };

async function talkTo(protocol, script, { limits, result = 'rain' } = {}) {
  const { serve, model } = PROTOCOLS[protocol];
  const { baseUrl, requests } = await serve(script);
  const execute = vi.fn(() => result);
  const agent = createAgent({
    hooks: createHooks({ logger: recordingLogger() }),
    model: fromLanguageModel(model(baseUrl), { maxRetries: 2 }),
    systemPrompt: 'Be brief.',
    tools: { weather: { description: 'The weather', parameters: z.object({ city: z.string() }), execute } },
    limits,
  });
  const events = [];
  agent.events$.subscribe((event) => events.push(event));
  const of = (type) => events.filter((event) => event.type === type);
  const send = (content = 'hi', more = {}) => agent.send({ sessionKey: 's', content, ...more });
  return { agent, send, requests, execute, of };
}

describe.each(['openai', 'anthropic'])('over HTTP, %s', (protocol) => {
  it('streams text and runs a tool', async () => {
    const call = { name: 'weather', arguments: { city: 'Oslo' } };
    const { send, execute, of } = await talkTo(protocol, [{ toolCalls: [call] }, { text: ['It ', 'rains.'] }]);
    expect(await send()).toMatchObject({ status: 'replied', content: 'It rains.' });
    expect(execute.mock.calls.map(([params]) => params)).toEqual([{ city: 'Oslo' }]);
    expect(of('reply_delta').map(({ text }) => text)).toEqual(['It ', 'rains.']);
  });

  it('retries a 429 and a 503', async () => {
    const { send, requests } = await talkTo(protocol, [
      { status: 429, headers: NOW },
      { status: 503, headers: NOW },
      'ok',
    ]);
    expect(await send()).toMatchObject({ status: 'replied', content: 'ok' });
    expect(requests).toHaveLength(3);
  });

  it('gives up after maxRetries', async () => {
    const { send, requests } = await talkTo(protocol, Array(9).fill({ status: 500, headers: NOW, error: 'Down' }));
    expect(await send()).toMatchObject({ status: 'failed', reason: expect.stringContaining('/m: HTTP 500: Down') });
    expect(requests).toHaveLength(3);
  });

  it.each([400, 401, 404, 408, 409])('does not retry a %i', async (status) => {
    const { send, requests } = await talkTo(protocol, [{ status, headers: NOW }, 'ok']);
    expect(await send()).toMatchObject({ status: 'failed', reason: expect.stringContaining(`HTTP ${status}`) });
    expect(requests).toHaveLength(1);
  });

  it.each(['early', 'drop'])(
    'retries a stream cut (%s) in a call’s arguments, and never runs that call',
    async (ends) => {
      const half = { toolCalls: [{ name: 'weather', arguments: '{"path":"a' }], ends };
      const { send, execute, agent } = await talkTo(protocol, [half, 'ok']);
      expect(await send()).toMatchObject({ status: 'replied', content: 'ok' });
      expect(execute).not.toHaveBeenCalled();
      expect((await agent.history('s')).map(({ role }) => role)).toEqual(['user', 'assistant']);
    },
  );

  it('does not retry a stream cut after text, and the next turn works', async () => {
    const half = { text: 'Let me', toolCalls: [{ name: 'weather', arguments: '{"path":"a' }], ends: 'early' };
    const { send, requests, execute, of } = await talkTo(protocol, [half, 'ok']);
    expect(await send()).toMatchObject({ status: 'failed', reason: expect.stringContaining('without a finish') });
    expect(requests).toHaveLength(1);
    expect(of('reply_end')[0].delivered).toBe(false);
    expect(await send()).toMatchObject({ status: 'replied', content: 'ok' });
    expect(execute).not.toHaveBeenCalled();
  });

  it('fails a silent stream by its limit, and hangs up', async () => {
    const { send, requests } = await talkTo(protocol, [{ ends: 'silence' }], { limits: { modelSilenceMs: 1000 } });
    expect(await send()).toMatchObject({ status: 'failed', reason: expect.stringContaining('limits.modelSilenceMs') });
    await requests[0].closed;
  });

  it('hangs up when the turn is aborted', async () => {
    const { send, requests, agent } = await talkTo(protocol, [{ text: 'So', ends: 'silence' }]);
    agent.events$.subscribe(({ type }) => type === 'reply_delta' && agent.abort('s'));
    expect((await send()).status).toBe('aborted');
    await requests[0].closed;
  });

  it('compacts when the server says that the prompt is too long', async () => {
    const overflow = { status: 400, error: 'prompt is too long: 250000 tokens > 200000 maximum' };
    const { send, of } = await talkTo(protocol, ['one '.repeat(200), overflow, 'A summary', 'two']);
    await send();
    expect(await send()).toMatchObject({ status: 'replied', content: 'two' });
    expect(of('compaction_start')).toMatchObject([{ reason: 'overflow' }]);
  });
});

describe('the OpenAI protocol', () => {
  it('sends images as images, a tool’s too', async () => {
    const toolCalls = [{ name: 'weather', arguments: { city: 'Oslo' }, id: 'c1' }];
    const result = [
      { type: 'text', text: 'A map' },
      { type: 'image', ...PIXEL },
    ];
    const { send, requests } = await talkTo('openai', [{ toolCalls }, 'ok'], { result });
    await send('Look', { images: [PIXEL] });
    const image = { type: 'image_url', image_url: { url: `data:image/png;base64,${PIXEL.data}` } };
    expect(requests[1].body.messages).toMatchObject([
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: [{ type: 'text', text: 'Look' }, image] },
      { role: 'assistant', tool_calls: [{ id: 'c1', function: { name: 'weather', arguments: '{"city":"Oslo"}' } }] },
      { role: 'tool', tool_call_id: 'c1', content: 'A map' },
      { role: 'assistant' },
      { role: 'user', content: [{ type: 'text', text: 'From the tool weather (c1):' }, image] },
    ]);
  });

  it('keeps thinking out of the reply, and cached tokens out of input', async () => {
    const usage = { input: 100, cached: 70, output: 5 };
    const { send, of, agent } = await talkTo('openai', [{ thinking: 'Hm', text: 'ok', usage }]);
    expect((await send()).content).toBe('ok');
    expect((await agent.history('s'))[1].content[0]).toEqual({ type: 'thinking', thinking: 'Hm' });
    expect(of('turn_end')[0].usage).toEqual({ input: 30, cacheRead: 70, cacheWrite: 0, output: 5, total: 105 });
  });
});

describe('the Anthropic protocol', () => {
  it('sends signed and redacted thinking back, and counts the cache apart', async () => {
    const toolCalls = [{ name: 'weather', arguments: { city: 'Oslo' } }];
    const first = { thinking: { text: 'Hm', signature: 'SIG' }, redacted: 'OPAQUE', toolCalls };
    const { send, requests, of } = await talkTo('anthropic', [first, 'ok']);
    await send();
    expect(requests[1].body.messages[1].content).toMatchObject([
      { type: 'thinking', thinking: 'Hm', signature: 'SIG' },
      { type: 'redacted_thinking', data: 'OPAQUE' },
      { type: 'tool_use', id: 'toolu_0_0', input: { city: 'Oslo' } },
    ]);
    expect(of('model_end')[0].usage).toEqual({ input: 10, cacheRead: 100, cacheWrite: 20, output: 5, total: 135 });
  });

  it('retries an overload that comes inside a 200', async () => {
    const { send } = await talkTo('anthropic', [{ errorType: 'overloaded_error', ends: 'early' }, 'ok']);
    expect((await send()).content).toBe('ok');
  });

  it('never sends a blank message', async () => {
    const { send, requests } = await talkTo('anthropic', [' ', 'ok']);
    await send('');
    await send('again');
    expect(requests[1].body.messages).toMatchObject([
      { role: 'user', content: [{ text: expect.stringMatching(/empty/) }, { text: 'again' }] },
    ]);
  });
});
