import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { describe, expect, it } from 'vitest';
import { RawChat } from '../../src/models/answer/raw-chat.js';
import { memoryStore } from '../../src/index.js';
import { ReplySize } from '../../src/messages/reply-size.js';
import { knowledge, redact } from '../../src/plugins.js';
import { SERVICES } from '../support/services.js';
import { agentOn, calling, EVERY_SERVICE, switching, talkTo } from './rig.js';

const thought = (thinking, text = 'ok') => ({ thinking, text });
const thoughtsIn = ({ body }) =>
  body.messages.flatMap(({ content }) => content.flatMap(({ thinking }) => thinking ?? []));

/** Gives the transcript as the first release wrote it: no stamp, and each message as `change` leaves it. */
function releaseStore(change = (message) => message) {
  const store = memoryStore();
  const old = (entry) =>
    entry.message?.role === 'assistant'
      ? { ...entry, message: change({ ...entry.message, providerMetadata: undefined }) }
      : entry;
  return {
    read: (key) => store.read(key),
    async open(key, holder) {
      const session = await store.open(key, holder);
      return { ...session, entries: session.entries.map(old) };
    },
  };
}

describe.each(EVERY_SERVICE)('%s', (service) => {
  const script = [calling('look', {}, { thinking: 'A' }), thought('B', 'one'), thought('C', 'two')];

  it.each([
    ['as it is stored today', memoryStore],
    ['from a transcript of the first release', releaseStore],
  ])('accepts its own reasoning %s', async (_, store) => {
    const { reply, refusals, sent, logger } = await talkTo(service, script, { store: store() });
    expect(await reply()).toBe('one');
    expect(await reply()).toBe('two');
    expect(refusals).toEqual([]);
    expect(sent()).not.toContain('turnstream');
    expect(logger.warnings).toEqual([]);
  });
});

describe('signed thinking', () => {
  it('goes back while its prefix holds, also when it has no text', async () => {
    const script = [calling('look', {}, { thinking: 'A' }), thought({ text: '' }), thought('C'), 'ok'];
    const { reply, requests } = await talkTo('anthropic', script);
    for (let turn = 0; turn < 3; turn++) await reply();
    expect(requests.map(thoughtsIn)).toEqual([[], ['A'], ['A', ''], ['A', '', 'C']]);
  });

  it('is left out once the context that `knowledge` injected is gone', async () => {
    const plugins = [knowledge({ documents: [{ path: 'shop.md', text: '# Refunds\nThe money is back in 14 days.' }] })];
    const script = [thought('A'), calling('look', {}, { thinking: 'B' }), thought('C'), thought('D'), 'ok'];
    const { reply, requests } = await talkTo('anthropic', script, { plugins });
    for (const question of ['hi', 'refunds', 'hi', 'hi']) expect(await reply(question)).toBe('ok');
    expect(requests.map(thoughtsIn)).toEqual([[], ['A'], ['A', 'B'], ['A'], ['A', 'D']]);
  });

  it('is not put back before thinking that was made without it', async () => {
    const { reply, requests, hooks } = await talkTo(
      'anthropic',
      [...'ABCD'].map((text) => thought(text)),
    );
    hooks.on('before_prompt_build', ({ prompt }) => ({ systemPrompt: prompt }));
    for (const prompt of ['x', 'y', 'y', 'x']) await reply(prompt);
    expect(requests.map(thoughtsIn)).toEqual([[], [], ['B'], ['A']]);
  });

  it('leaves no gap where a hook rewrote some', async () => {
    const script = [thought('A'), thought('PLUM'), thought('C'), 'ok'];
    const { reply, requests } = await talkTo('anthropic', script, { plugins: [redact({ patterns: [/PLUM/] })] });
    for (let turn = 0; turn < 4; turn++) await reply();
    expect(requests.map(thoughtsIn)).toEqual([[], ['A'], ['A'], ['A', 'C']]);
  });

  it('does not go to a later model of an agent that names none', async () => {
    const [store, mock] = [memoryStore(), await SERVICES.anthropic([thought('A'), 'ok'])];
    for (const id of ['claude-opus-5-5', 'claude-sonnet-4-5']) await agentOn(mock.model(id), { store }).reply();
    expect(mock.requests.map(thoughtsIn)).toEqual([[], []]);
  });
});

describe('the Responses API', () => {
  const stored = { settings: { providerOptions: { openai: { store: true } } } };

  it.each(
    ['gpt-4.1', 'gpt-5'].flatMap((id) => [
      [id, {}],
      [id, stored],
    ]),
  )('reads redacted text on %s with %j', async (id, adapter) => {
    const script = [{ thinking: id === 'gpt-5' ? 'Hm' : undefined, text: 'It is PLUM.' }, 'ok'];
    const plugins = [redact({ patterns: [/PLUM/] })];
    const { reply, read, refusals } = await talkTo('responses', script, { id, adapter, plugins });
    await reply();
    await reply();
    expect(refusals).toEqual([]);
    expect(JSON.stringify(read(1))).toMatch(/It is (?!PLUM)/);
  });

  it('reads rewritten text that still has its id', async () => {
    const rewritten = (message) => ({ ...message, content: [{ ...message.content[0], text: 'Hidden' }] });
    const options = { id: 'gpt-4.1', adapter: stored, store: releaseStore(rewritten) };
    const { reply, read } = await talkTo('responses', ['PLUM', 'ok'], options);
    await reply();
    await reply();
    expect(read(1)[2]).toEqual({ role: 'assistant', content: [{ type: 'output_text', text: 'Hidden' }] });
  });

  it('gets its reasoning back sealed', async () => {
    const { reply, requests } = await talkTo('responses', [thought({ text: 'Hm', signature: 'SEALED' }), 'ok']);
    await reply();
    await reply();
    expect(requests[1].body.input[2]).toMatchObject({ type: 'reasoning', encrypted_content: 'SEALED' });
  });

  it('replies when another account cannot open that', async () => {
    const [first, second] = [await SERVICES.responses([thought('Hm')]), await SERVICES.responses(['two', 'three'])];
    const store = memoryStore();
    await agentOn(first.model(), { store }).reply();
    const { reply } = agentOn(createOpenAI({ baseURL: second.baseUrl, apiKey: 'other' })('gpt-5'), { store });
    expect(await reply()).toBe('two');
    expect(await reply()).toBe('three');
    expect(second.refusals).toHaveLength(1);
  });
});

describe('a chat completion', () => {
  const unnamed = ({ baseUrl }) => createOpenAICompatible({ name: 'mine', baseURL: baseUrl, apiKey: 'dummy' })('m');
  const details = [{ type: 'reasoning.text', text: 'Hm' }, { type: 'reasoning.encrypted' }];

  it.each([
    ['groq', { reasoning: 'Hm' }],
    ['mistral', {}],
    ['deepseek', { reasoning_content: 'Hm' }],
    ['openrouter', { reasoning_details: details.map((detail) => expect.objectContaining(detail)) }],
  ])('on %s gets reasoning back as it wants it, whatever the provider is called', async (service, fields) => {
    const mock = await SERVICES[service]([calling('look', {}, { thinking: 'Hm' }), 'ok']);
    expect(await agentOn(unnamed(mock)).reply()).toBe('ok');
    expect(mock.requests[1].body.messages[2]).toEqual({
      role: 'assistant',
      content: null,
      tool_calls: expect.any(Array),
      ...fields,
    });
  });

  it('learns that a server wants reasoning on another model’s calls', async () => {
    const { use, reply } = switching();
    use('first', await SERVICES.openai([calling(), 'one']));
    await reply();
    const mock = await SERVICES.deepseek(['two', 'three']);
    use('next', { model: () => unnamed(mock) });
    expect(await reply()).toBe('two');
    expect(await reply()).toBe('three');
    expect(mock.refusals).toHaveLength(1);
  });

  it('gets a call’s thought signature back', async () => {
    const extra = { extra_content: { google: { thought_signature: 'SIG' } } };
    const { reply, requests } = await talkTo('compatible', [{ toolCalls: [{ name: 'look', extra }] }, 'ok']);
    await reply();
    expect(requests[1].body.messages[2].tool_calls).toMatchObject([extra]);
  });

  it('stores no copy of thinking that was redacted', async () => {
    const script = [calling('look', {}, { thinking: 'PLUM' }), 'ok'];
    const { reply, agent } = await talkTo('openrouter', script, { plugins: [redact({ patterns: [/PLUM/] })] });
    expect(await reply()).toBe('ok');
    expect(JSON.stringify(await agent.history('s'))).not.toContain('PLUM');
  });

  it('has its streamed details joined, with their signature', () => {
    const reader = new RawChat(new ReplySize(Infinity));
    for (const piece of [{ text: 'a', signature: null }, { text: 'b' }, { signature: 'S' }]) {
      reader.read({ choices: [{ delta: { reasoning_details: [{ type: 'reasoning.text', index: 0, ...piece }] } }] });
    }
    expect(reader.take().metadata.turnstream.details).toEqual([
      { type: 'reasoning.text', index: 0, text: 'ab', signature: 'S' },
    ]);
  });
});
