// `before_model_call` against providers' strict mocks, and on our own agent's other requests.
import { mapText, textOf } from 'turnstream';
import { describe, expect, it } from 'vitest';
import { calling as callingOurs, rig } from '../agent/rig.js';
import { app, STREAMS } from '../ai-sdk/guard/rig.js';
import { EVERY_SERVICE, talkTo } from '../ai-sdk/rig.js';
import { SERVICES } from '../support/services.js';

const hide = ({ messages }) => ({
  messages: messages.map((message) => mapText(message, (text) => text.replaceAll('Osprey', 'X'))),
});
const step = (name) => ({
  thinking: 'Is it Osprey?',
  text: 'Osprey, then',
  toolCalls: [{ name, arguments: { cents: 5, about: 'Osprey' } }],
});
const script = (name) => [step(name), step(name), { thinking: 'So Osprey', text: 'one' }, 'two'];

/** The messages of each request, without the marker that moves to the end of the cached part. */
const messagesOf = ({ requests }) =>
  requests.map(({ body }) =>
    body.messages.map((one) => JSON.stringify(one, (key, value) => (key === 'cache_control' ? undefined : value))),
  );

function expectKept(mock) {
  const sent = messagesOf(mock);
  // Each request starts with all of the one before, which is what a cache needs.
  for (const at of [1, 2, 3]) expect(sent[at].slice(0, sent[at - 1].length)).toEqual(sent[at - 1]);
  const blocks = mock.requests.at(-1).body.messages.flatMap(({ content }) => content);
  expect(blocks.flatMap(({ thinking }) => thinking ?? [])).toEqual(['Is it Osprey?', 'Is it Osprey?', 'So Osprey']);
  expect(JSON.stringify(blocks.filter(({ type }) => type !== 'thinking'))).not.toContain('Osprey');
}

describe('a handler that rewrites the same way each time', () => {
  it.each(EVERY_SERVICE)('has no request of our agent refused by %s', async (service) => {
    const t = await talkTo(service, script('look'), { result: 'Osprey is late' });
    t.hooks.on('before_model_call', hide);
    expect([await t.reply('About Osprey'), await t.reply('More Osprey'), t.refusals]).toEqual(['one', 'two', []]);
    expect(t.sent()).not.toMatch(/(About|More) Osprey|Osprey( is late|, then)/);
    if (service === 'anthropic') expectKept(t);
  });

  describe.each(STREAMS)('under guardModel of version $version', (way) => {
    it.each(['anthropic', 'responses', 'openai', 'gemini', 'deepseek'])('has none refused by %s', async (service) => {
      const mock = await SERVICES[service](script('refund'));
      const t = app(way, [], { model: mock.model(), refund: { execute: () => ({ note: 'Osprey is late' }) } });
      t.spy('before_model_call', hide);
      const thinks = { providerOptions: { anthropic: { thinking: { type: 'adaptive' } } } };
      const asked = { role: 'user', content: 'About Osprey' };
      const first = await t.run({ ...thinks, messages: [asked] });
      const second = await t.run({
        ...thinks,
        messages: [asked, ...first.messages, { role: 'user', content: 'More Osprey' }],
      });
      expect([first.text, second.text, mock.refusals]).toEqual(['one', 'two', []]);
      expect(JSON.stringify(first.messages)).toContain('Osprey is late');
      expect(JSON.stringify(mock.requests.at(-1).body)).not.toMatch(/(About|More) Osprey|Osprey( is late|, then)/);
      // Sent its own id for a part, OpenAI reads its own copy. Only the answer that was left alone may have one.
      if (service === 'responses')
        expect(
          mock.requests
            .at(-1)
            .body.input.filter(({ id }) => id)
            .map(({ id }) => id.slice(0, 3)),
        ).toEqual(['rs_', 'msg']);
      if (service === 'anthropic') expectKept(mock);
    });
  });
});

describe.each(STREAMS)('the parts of a request under guardModel of version $version', (way) => {
  const marked = { providerOptions: { anthropic: { cacheControl: { type: 'ephemeral' } } } };
  const text = (words, more = {}) => ({ type: 'text', text: words, ...more });
  const file = (filename?) => ({ type: 'file', data: 'AAAA', mediaType: 'image/png', filename });
  async function sent(messages, answers, settings = {}) {
    const t = app(way, ['Done']);
    for (const [point, answer] of Object.entries(answers)) t.spy(point, answer);
    await t.run({ messages, ...settings });
    return t.requests()[0].prompt;
  }

  it.each([
    [{ prependContext: 'Today' }, 'Today\n\nThe X plan', 'What changed?'],
    [{ appendContext: 'Be brief' }, 'The X plan', 'What changed?\n\nBe brief'],
    [{ prependContext: 'Today', appendContext: 'Be brief' }, 'Today\n\nThe X plan', 'What changed?\n\nBe brief'],
  ])('keep their order and their marks with %j', async (context, first, last) => {
    const content = [
      text('The Osprey plan', marked),
      file(),
      text('After:'),
      file('Osprey.png'),
      text('What changed?'),
    ];
    const [message] = await sent([{ role: 'user', content }], {
      before_prompt_build: context,
      before_model_call: hide,
    });
    expect(message.content).toMatchObject([
      text(first, marked),
      { type: 'file' },
      text('After:'),
      { filename: 'X.png' },
      text(last),
    ]);
  });

  it('keep their system messages apart', async () => {
    const system = [
      { role: 'system', content: 'Of Osprey.\n\nLong rules.', ...marked },
      { role: 'system', content: 'It is noon at Osprey.' },
    ];
    const prompt = await sent(
      [{ role: 'user', content: 'Hi' }],
      { before_model_call: ({ systemPrompt }) => ({ systemPrompt: systemPrompt.replaceAll('Osprey', 'X') }) },
      { [way.version === 6 ? 'system' : 'instructions']: system },
    );
    expect(prompt.slice(0, 2)).toMatchObject([
      { content: 'Of X.\n\nLong rules.', ...marked },
      { content: 'It is noon at X.' },
    ]);
  });

  it('are all shown: unsigned reasoning, an input that is no object, and why a call was denied', async () => {
    const about = { toolCallId: 'c0', toolName: 'refund' };
    const prompt = await sent(
      [
        { role: 'user', content: 'Hi' },
        {
          role: 'assistant',
          content: [
            { type: 'reasoning', text: 'So Osprey' },
            { type: 'tool-call', ...about, input: ['Osprey', 'b'] },
          ],
        },
        {
          role: 'tool',
          content: [{ type: 'tool-result', ...about, output: { type: 'execution-denied', reason: 'Osprey' } }],
        },
        { role: 'user', content: 'More' },
      ],
      { before_model_call: hide },
    );
    expect(JSON.stringify(prompt)).not.toContain('Osprey');
    expect(prompt[1].content).toMatchObject([{ text: 'So X' }, { input: ['X', 'b'] }]);
  });
});

describe('on our own agent', () => {
  it('sees the request for a summary, and a veto there loses nothing', async () => {
    const t = rig(['Osprey is late', 'Yes', 'A summary']);
    await t.send('About Osprey');
    await t.send('Sure?');
    const off = t.hooks.on('before_model_call', ({ purpose }) => ({ block: purpose === 'compaction' }));
    expect(await t.agent.compact('s')).toMatchObject({ compacted: false });
    expect(await t.agent.history('s')).toHaveLength(4);
    off();
    t.hooks.on('before_model_call', hide);
    expect(await t.agent.compact('s')).toEqual({ compacted: true });
    expect(textOf(t.model.requests.at(-1).messages[0])).toContain('About X');
  });

  it('does not go to a fallback after a veto', async () => {
    const t = rig(['Hi'], { fallbacks: ['spare/model'] });
    const asked = t.watch('before_model_call');
    t.hooks.on('before_model_call', () => ({ block: true }));
    expect(await t.send()).toMatchObject({ code: 'request_veto' });
    expect([asked.length, t.model.requests]).toEqual([1, []]);
  });

  it.each([
    ['drops a message', ({ messages }) => ({ messages: messages.slice(1) })],
    ['swaps two', ({ messages }) => ({ messages: messages.toReversed().map((one) => ({ ...one, role: 'system' })) })],
  ])('takes an answer that %s for a failure', async (_, handler) => {
    const t = rig([callingOurs('echo'), 'Done']);
    t.hooks.on('before_model_call', handler);
    expect(await t.send()).toMatchObject({ code: 'guard_failed' });
  });
});
