import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { describe, expect, it, vi } from 'vitest';
import { fetchWithPings, fromLanguageModel } from '../../src/ai-sdk.js';
import { agentOn, calling, talkTo } from './rig.js';

const WORDS = 'word '.repeat(200);
const limits = { replyChars: 20_000 };
const TOO_LARGE = 'failed: The model wrote more than 20000 characters (limits.replyChars)';

const event = (data: object) => `data: ${JSON.stringify(data)}\n\n`;
const delta = (fields: object) => event({ choices: [{ index: 0, delta: fields }] });

/** A `fetch` whose response never ends. */
function endless(first: string, next: (count: number) => string) {
  const utf8 = new TextEncoder();
  let count = 0;
  return vi.fn(async (_url, { signal }) => {
    const body = new ReadableStream({
      start: (own) => own.enqueue(utf8.encode(first)),
      pull: (own) => (signal.aborted ? own.error(signal.reason) : own.enqueue(utf8.encode(next(++count)))),
    });
    return new Response(body, { headers: { 'content-type': 'text/event-stream' } });
  });
}

const compatible = (fetch) => createOpenAICompatible({ name: 'local', baseURL: 'http://127.0.0.1/v1', fetch })('m');
const callDelta = (index: number, id: string, fields: object) =>
  delta({ tool_calls: [{ index, id, function: fields }] });

describe('an answer that never ends', () => {
  it.each([
    [
      'arguments',
      callDelta(0, 'c', { name: 'look', arguments: '{"a":"' }),
      () => callDelta(0, 'c', { arguments: WORDS }),
    ],
    ['calls', '', (at) => callDelta(at, `c${at}`, { name: 'look', arguments: '{}' })],
    ['thinking', '', () => delta({ reasoning_content: WORDS })],
    ['sealed thinking', '', () => delta({ reasoning_details: [{ type: 'reasoning.encrypted', data: WORDS }] })],
    ['blank text', '', () => delta({ content: ' '.repeat(100) })],
  ])('fails on its %s, and is not asked for again', async (_, first, next) => {
    const fetch = endless(first, next);
    const t = agentOn(compatible(fetch), { limits, adapter: { maxRetries: 3 } });
    expect(await t.reply()).toBe(TOO_LARGE);
    expect(fetch).toHaveBeenCalledOnce();
    expect(fetch.mock.calls[0][1].signal.aborted).toBe(true);
    expect(t.ran).toEqual([]);
  });

  it("fails on Anthropic's arguments, at the default limit", async () => {
    const block = { type: 'tool_use', id: 'c', name: 'look', input: {} };
    const json = { type: 'input_json_delta', partial_json: WORDS.repeat(20) };
    const fetch = endless(event({ type: 'content_block_start', index: 0, content_block: block }), () =>
      event({ type: 'content_block_delta', index: 0, delta: json }),
    );
    const t = agentOn(createAnthropic({ apiKey: 'dummy', fetch: fetch as never })('claude-sonnet-4-5'));
    expect(await t.reply()).toContain('4000000 characters (limits.replyChars)');
  });

  it('fails within one event, under fetchWithPings', async () => {
    const fetch = endless('data: {"choices":"', () => WORDS.repeat(1000));
    expect(await agentOn(compatible(fetchWithPings(fetch as never)), { limits }).reply()).toBe(TOO_LARGE);
  });
});

it.each(['anthropic', 'responses', 'openrouter'])('counts what %s writes only once', async (service) => {
  const args = { text: WORDS.repeat(15) };
  const t = await talkTo(service, [calling('look', args), 'Done'], { limits });
  expect(await t.reply()).toBe('Done');
  expect(t.ran).toEqual([args]);
});

describe('the options of fromLanguageModel', () => {
  const model = compatible(undefined);

  it.each([
    [{ maxRetry: 1 }, 'Did you mean "maxRetries"?'],
    [{ maxRetries: -1 }, 'maxRetries'],
    [{ settings: { temprature: 0 } }, 'Did you mean "temperature"?'],
    [{ settings: { maxOutputTokens: '100' } }, 'settings.maxOutputTokens'],
    [{ pricedAs: 'antropic' }, 'pricedAs'],
    [{ onRetry: true }, 'onRetry'],
  ])('refuse %j', (options, words) => {
    expect(() => fromLanguageModel(model, options as never)).toThrow(words);
  });

  it.each([
    ['throws', () => JSON.parse('{')],
    ['rejects', () => Promise.reject(new Error('Down'))],
  ])('go on retrying after an onRetry that %s', async (_, onRetry) => {
    const reply = event({ choices: [{ index: 0, delta: { content: 'Hello' }, finish_reason: 'stop' }] });
    const responses = [new Response('Busy', { status: 503, headers: { 'retry-after': '0' } }), new Response(reply)];
    const t = agentOn(
      compatible(async () => responses.shift()),
      { adapter: { maxRetries: 1, onRetry } },
    );
    expect(await t.reply()).toBe('Hello');
    expect(t.logger.warnings).toEqual([expect.stringContaining('onRetry failed')]);
  });

  it('fail only the turn if the function that finds a model is async', async () => {
    expect(await agentOn(() => Promise.reject(new Error('Down'))).reply()).toMatch(/^failed.*not a promise/);
  });
});
