import { createAgent, createHooks, textOf } from 'turnstream';
import { scriptedModel } from 'turnstream/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';

const LONG = 'x'.repeat(1000);

describe('a model of your own', () => {
  it.each([
    ['thinking', { type: 'thinking', text: LONG }],
    ['blank text', { type: 'text', text: ' ' }],
    ['metadata', { type: 'thinking', text: '', providerMetadata: { acme: { signature: LONG } } }],
    ['the names of its calls', { type: 'toolCall', id: 'c', name: LONG, arguments: {} }],
    ['the ids of its calls', { type: 'toolCall', id: LONG, name: 'look', arguments: {} }],
  ])('fails on replyChars by its %s', async (_, chunk) => {
    let count = 0;
    function* model() {
      while (++count < 1e6) yield chunk as never;
    }
    const outcome = await createAgent({ model, limits: { replyChars: 50_000 } }).send({
      sessionKey: 's',
      content: 'Hi',
    });
    expect(outcome).toMatchObject({ status: 'failed', reason: expect.stringContaining('limits.replyChars') });
    expect((count - 1) * ('text' in chunk && chunk.text === ' ' ? 1 : 1000)).toBeLessThanOrEqual(50_000);
  });

  it('is told the limit, for what it buffers', async () => {
    const model = scriptedModel([(_, options) => String(options.replyChars)]);
    const agent = createAgent({ model, limits: { replyChars: 99 } });
    expect((await agent.send({ sessionKey: 's', content: 'Hi' })).content).toBe('99');
  });
});

describe("a tool's result", () => {
  const image = (chars: number) => ({ type: 'image', data: 'A'.repeat(chars), mimeType: 'image/png' });

  /** The result as it is stored. The model must have been sent the same. */
  async function resultOf(content: object[], limits = {}, hooks = createHooks()) {
    const model = scriptedModel([{ toolCalls: [{ name: 'look' }] }, 'Done']);
    const look = { description: 'Looks', parameters: z.object({}), execute: () => ({ content }) };
    const agent = createAgent({ hooks, model, tools: { look }, limits });
    await agent.send({ sessionKey: 's', content: 'Hi' });
    const result: any = (await agent.history('s')).find(({ role }) => role === 'toolResult');
    expect(model.requests[1].messages.at(-1).content).toEqual(result.content);
    return result;
  }

  it('loses an image of 50 MB, and tells the model', async () => {
    const result = await resultOf([{ type: 'text', text: 'A photo' }, image(50e6)]);
    expect(result.content.map(({ type }) => type)).toEqual(['text', 'text']);
    expect(textOf(result)).toMatch(/Left out: 1 .*limits\.imageChars[^]*A photo/);
  });

  it('keeps the images and files that fit together', async () => {
    const file = { type: 'file', data: 'AAAA', mimeType: 'text/plain' };
    const given = [image(60), image(60), { ...file, name: LONG }, { ...file, mimeType: LONG }, image(40)];
    const { content } = await resultOf(given, { imageChars: 100 });
    expect(content).toEqual([{ type: 'text', text: expect.stringContaining('Left out: 3 ') }, image(60), image(40)]);
  });

  it('keeps that note when its text is cut too', async () => {
    const result = await resultOf([{ type: 'text', text: LONG }, image(8)], { imageChars: 4, toolResultChars: 500 });
    expect(textOf(result)).toMatch(/limits\.imageChars[^]*limits\.toolResultChars/);
  });

  it('is held to the limit after a guard has rewritten it', async () => {
    const hooks = createHooks();
    hooks.on('before_tool_result', ({ message }) => ({ message: { ...message, content: [image(8)] } }) as never);
    expect(textOf(await resultOf([image(4)], { imageChars: 4 }, hooks))).toContain('limits.imageChars');
  });

  it.each([
    ['metadata', [{ type: 'text', text: 'Rain', providerMetadata: { acme: { note: LONG } } }]],
    ['empty blocks', [...Array(1000).fill({ type: 'text', text: '' }), { type: 'text', text: 'Rain' }]],
  ])('does not pass the limit by its %s', async (_, given) => {
    expect((await resultOf(given, { toolResultChars: 100 })).content).toEqual([{ type: 'text', text: 'Rain' }]);
  });
});
