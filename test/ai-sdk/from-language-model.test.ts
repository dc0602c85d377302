import { from, lastValueFrom, toArray } from 'rxjs';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { fromLanguageModel } from '../../src/ai-sdk.js';
import { createAgent, createHooks } from '../../src/index.js';
import { recordingLogger } from '../support/logger.js';

const finish = (unified = 'stop') => ({
  type: 'finish',
  finishReason: { unified, raw: unified },
  usage: { inputTokens: {}, outputTokens: {} },
});
const text = (delta) => ({ type: 'text-delta', id: '0', delta });

/** Each step is a stream's parts, or an error for `doStream` to throw. */
function fake(steps, { version = 'v3', modelId = 'small' } = {}) {
  const calls = [];
  async function doStream(options) {
    const step = steps[calls.push(options) - 1];
    if (step instanceof Error) throw step;
    return { stream: ReadableStream.from(step) };
  }
  return { specificationVersion: version, provider: 'acme.chat', modelId, doStream, calls };
}

const REQUEST = { provider: 'default', model: 'default', systemPrompt: '', messages: [], tools: [] };
const ask = (model, request = {}) =>
  lastValueFrom(from(model({ ...REQUEST, ...request }, { signal: new AbortController().signal })).pipe(toArray()));
const refusal = (statusCode, fields = {}) => Object.assign(new Error('No'), { statusCode, ...fields });

afterEach(() => vi.useRealTimers());

describe('fromLanguageModel', () => {
  it.each([
    ['v3', 'AAAA'],
    ['v4', { type: 'data', data: 'AAAA' }],
  ])('gives a %s model its own shape of image', async (version, data) => {
    const model = fake([[finish()]], { version });
    const content = [{ type: 'image', data: 'AAAA', mimeType: 'image/png' }];
    await ask(fromLanguageModel(model), { messages: [{ role: 'user', content }] });
    expect(model.calls[0].prompt).toEqual([
      { role: 'user', content: [{ type: 'file', mediaType: 'image/png', data }] },
    ]);
  });

  it('says that a file which the model made is left out', async () => {
    const logger = recordingLogger();
    const model = fromLanguageModel(
      fake([[{ type: 'file', mediaType: 'image/png', data: 'AAAA' }, text('Here'), finish()]]),
    );
    await createAgent({ hooks: createHooks({ logger }), model }).send({ sessionKey: 's', content: 'Draw' });
    expect(logger.warnings).toEqual([expect.stringContaining('a file (image/png), which is left out')]);
  });

  it('does not let a ping split a thinking block', async () => {
    const ping = { type: 'raw', rawValue: { type: 'ping' } };
    const parts = [{ type: 'reasoning-delta', id: '0', delta: 'Hm' }, ping, text('Yes'), ping, finish()];
    expect((await ask(fromLanguageModel(fake([parts])))).slice(0, -1)).toEqual([
      { type: 'thinking', text: 'Hm' },
      { type: 'thinking', text: '' },
      { type: 'text', text: 'Yes' },
      { type: 'text', text: '' },
    ]);
  });

  it('fails the call when what the provider threw cannot be read', async () => {
    const odd = Object.defineProperty(new Error('No'), 'statusCode', {
      get: () => {
        throw new Error('Unreadable');
      },
    });
    await expect(ask(fromLanguageModel(fake([odd]), { maxRetries: 0 }))).rejects.toThrow('Unreadable');
  });

  it('meets a server’s demand by asking again, unless text has gone out', async () => {
    const demand = { type: 'error', error: refusal(400, { message: 'toolConfig field must be defined' }) };
    const again = [text('Hello'), finish()];
    expect((await ask(fromLanguageModel(fake([[demand], again]))))[0]).toEqual({ type: 'text', text: 'Hello' });
    await expect(ask(fromLanguageModel(fake([[text('Hel'), demand], again])))).rejects.toThrow('toolConfig');
  });

  it('cancels a stream that opens after the call was left', async () => {
    const cancel = vi.fn();
    const model = fromLanguageModel({
      ...fake([]),
      doStream: async () => ({ stream: new ReadableStream({ cancel }) }),
    });
    from(model(REQUEST, { signal: new AbortController().signal }))
      .subscribe()
      .unsubscribe();
    await vi.waitFor(() => expect(cancel).toHaveBeenCalledOnce());
  });

  it('puts a block’s metadata on the chunk that ends it, and passes over unknown parts', async () => {
    const parts = [
      { type: 'reasoning-start', id: '0', providerMetadata: { acme: { item: 1 } } },
      { type: 'reasoning-delta', id: '0', delta: 'Hm', providerMetadata: { acme: { signature: 'S' } } },
      { type: 'ping' },
      { type: 'reasoning-end', id: '0' },
      text('Hi'),
      { type: 'text-end', id: '0' },
      finish(),
    ];
    expect(await ask(fromLanguageModel(fake([parts], { version: 'v4' })))).toEqual([
      { type: 'thinking', text: 'Hm' },
      { type: 'thinking', text: '', providerMetadata: { acme: { item: 1, signature: 'S' } } },
      { type: 'text', text: 'Hi' },
      { type: 'finish', stopReason: 'stop', providerMetadata: { turnstream: expect.any(Object) } },
    ]);
  });

  it('passes on what a stream said before it broke, in order, and fails once', async () => {
    function* parts() {
      yield* [...'abcde'].map(text);
      throw new Error('Cut');
    }
    const heard = [];
    const chunks$ = from(fromLanguageModel(fake([parts()]))(REQUEST, { signal: new AbortController().signal }));
    await expect(chunks$.forEach((chunk: any) => heard.push(chunk.text))).rejects.toThrow('Cut');
    expect(heard.join('')).toBe('abcde');
  });

  it('sends no model the thinking or signatures of another', async () => {
    const model = fake([[finish()]]);
    const providerMetadata = { acme: { signature: 'S' } };
    const content = [
      { type: 'thinking', thinking: 'Hm', providerMetadata },
      { type: 'text', text: 'Hi', providerMetadata },
    ];
    await ask(fromLanguageModel(model), { messages: [{ role: 'assistant', content, provider: 'other', model: 'm' }] });
    expect(model.calls[0].prompt).toEqual([{ role: 'assistant', content: [{ type: 'text', text: 'Hi' }] }]);
  });

  it.each(['error', 'content-filter'])('fails an answer that ends with %s', async (reason) => {
    await expect(ask(fromLanguageModel(fake([[finish(reason)]])))).rejects.toThrow(`"${reason}"`);
  });

  it('retries a V4 stream that was interrupted before any chunk', async () => {
    const model = fake([[finish('interrupted')], [text('Hi'), finish()]], { version: 'v4' });
    expect((await ask(fromLanguageModel(model)))[0]).toEqual({ type: 'text', text: 'Hi' });
  });

  it('marks an overflow, but not a rate limit that speaks of tokens', async () => {
    const overflow = refusal(400, { responseBody: '{"code":"context_length_exceeded"}' });
    await expect(ask(fromLanguageModel(fake([overflow])))).rejects.toMatchObject({ code: 'context_overflow' });
    const limited = fromLanguageModel(fake([refusal(429, { message: 'Too many tokens' })]), { maxRetries: 0 });
    await expect(ask(limited)).rejects.not.toHaveProperty('code');
  });

  it('refuses an older specification', () => {
    expect(() => fromLanguageModel(fake([], { version: 'v2' }))).toThrow(/v3 or v4.*not v2/);
  });

  it('is not taken for silent while it writes a long call', async () => {
    vi.useFakeTimers();
    async function* slowly() {
      for (let second = 0; second < 10; second++) {
        await new Promise((resolve) => setTimeout(resolve, 1000));
        yield { type: 'tool-input-delta', id: 'c', delta: ' ' };
      }
      yield* [{ type: 'tool-call', toolCallId: 'c', toolName: 'write', input: '{}' }, finish('tool-calls')];
    }
    const model = fromLanguageModel(fake([slowly(), [text('Done'), finish()]]));
    const outcome = createAgent({ model, limits: { modelSilenceMs: 3000 } }).send({ sessionKey: 's', content: 'Go' });
    await vi.runAllTimersAsync();
    expect(await outcome).toMatchObject({ status: 'replied', content: 'Done' });
  });
});

describe('retries', () => {
  async function delaysAfter(...errors) {
    vi.useFakeTimers({ now: Date.parse('2030-01-01T00:00:00Z') });
    const delays = [];
    const model = fromLanguageModel(fake([...errors, [finish()]]), { onRetry: ({ delayMs }) => delays.push(delayMs) });
    const start = Date.now();
    const ended = ask(model).catch(() => undefined);
    await vi.runAllTimersAsync();
    await ended;
    expect(Date.now() - start).toBe(delays.reduce((sum, delay) => sum + delay, 0));
    return delays;
  }

  it('back off by doubling, three times', async () => {
    const delays = await delaysAfter(...Array(5).fill(refusal(500)));
    expect(delays.map((delay) => Math.ceil(delay / 500) * 500)).toEqual([500, 1000, expect.toBeOneOf([1500, 2000])]);
  });

  it.each([
    [{ 'retry-after': '7' }, [7000]],
    [{ 'retry-after': '7', 'retry-after-ms': '6500' }, [6500]],
    [{ 'retry-after': 'Tue, 01 Jan 2030 00:00:09 GMT' }, [9000]],
    [{ 'retry-after': '3600' }, []],
  ])('follow %j', async (responseHeaders, delays) => {
    expect(await delaysAfter(refusal(429, { responseHeaders }))).toEqual(delays);
  });
});

describe('before_model_resolve', () => {
  function turnWith(source, override, names = {}) {
    const hooks = createHooks({ logger: recordingLogger() });
    hooks.on('before_model_resolve', () => override);
    return createAgent({ hooks, model: fromLanguageModel(source), ...names }).send({ sessionKey: 's', content: 'Hi' });
  }
  const saying = (modelId) => fake([[text(modelId), finish()]], { modelId });
  const resolve = ({ provider, model }) => (provider === 'acme' ? saying(model) : undefined);

  it('switches the model that a function gives', async () => {
    expect((await turnWith(resolve, { providerOverride: 'acme', modelOverride: 'large' })).content).toBe('large');
  });

  it('fails by name where there is no such model', async () => {
    const override = { providerOverride: 'other', modelOverride: 'large' };
    const failed = { status: 'failed', reason: expect.stringContaining('There is no model other/large') };
    expect(await turnWith(resolve, override)).toMatchObject(failed);
    expect(await turnWith(saying('small'), override)).toMatchObject(failed);
  });

  it('may name the single model itself', async () => {
    const override = { providerOverride: 'acme', modelOverride: 'small' };
    expect((await turnWith(saying('small'), override)).content).toBe('small');
  });
});

it('renames the calls of another model to a form that every provider takes, with their results', async () => {
  const step = (provider, id) => [
    { role: 'assistant', provider, model: 'small', content: [{ type: 'toolCall', id, name: 't', arguments: {} }] },
    { role: 'toolResult', toolCallId: id, toolName: 't', content: [] },
  ];
  const foreign = ['functions.t:0', 'call_0', 'call_0', 'x'.repeat(41)].flatMap((id) => step('other', id));
  const model = fake([[finish()]]);
  await ask(fromLanguageModel(model), { messages: [...foreign, ...step('acme', 'functions.t:0')] });
  expect(model.calls[0].prompt.map(({ content }) => content[0].toolCallId)).toEqual(
    ['call00000', 'call00001', 'call00002', 'call00003', 'functions.t:0'].flatMap((id) => [id, id]),
  );
});

it('quotes nothing of a frame that is not JSON', async () => {
  const error = new Error('JSON parsing failed: PLUM', { cause: new SyntaxError('"PLUM" is not valid JSON') });
  await expect(ask(fromLanguageModel(fake([[{ type: 'error', error }]]), { maxRetries: 0 }))).rejects.toMatchObject({
    message: 'acme.chat/small: The response stream held a frame that is not JSON',
    passing: true,
  });
});
