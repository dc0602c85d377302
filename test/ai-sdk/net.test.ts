import { describe, expect, it } from 'vitest';
import { connect } from '../../src/app/agent/connect.js';
import { recordingLogger } from '../support/logger.js';
import { openAiMock } from '../support/openai-mock.js';
import { SERVICES } from '../support/services.js';
import { rig } from '../agent/rig.js';
import { agentOn, calling, EVERY_SERVICE, PNG, talkTo } from './rig.js';

const FILTERED = { status: 400, error: 'The prompt triggered the content management policy', code: 'content_filter' };
const TOO_LONG = { status: 400, error: 'maximum context length exceeded' };
const HEIC = { data: 'AAAA', mimeType: 'image/heic' };

/** Refuses any request that holds the word, and otherwise gives these answers and then `ok`. */
const filtering =
  (...answers) =>
  (body) =>
    JSON.stringify(body).includes('POISON') ? FILTERED : (answers.shift() ?? 'ok');

describe('text that a provider refuses', () => {
  it.each([
    ['a reply', 'POISON'],
    ['a call', calling('look', { q: 'POISON' })],
  ])('costs the session nothing else, if it was in %s', async (_where, answer) => {
    const t = await talkTo('compatible', filtering('Noted', answer));
    await t.reply('I am Ada');
    await t.reply('Go');
    expect(await t.reply('hello')).toBe('ok');
    const { length } = t.requests;
    expect(await t.reply('hello')).toBe('ok');
    expect(t.requests).toHaveLength(length + 1);
    expect(t.sent()).toMatch(/I am Ada.*Noted/);
  });

  it('is kept from the summariser too', async () => {
    const t = await talkTo('compatible', filtering());
    for (const content of ['POISON', 'I am Ada', 'hello']) await t.reply(content);
    expect(await t.agent.compact('s')).toEqual({ compacted: true });
    expect(t.sent()).toContain('I am Ada');
  });

  it('takes nothing from the history, if it is in the newest message', async () => {
    const t = await talkTo('compatible', filtering('Noted'));
    await t.reply('I am Ada');
    expect(await t.send('POISON')).toMatchObject({ code: 'request_refused' });
    expect(await t.reply('hello')).toBe('ok');
    expect(t.sent()).toMatch(/I am Ada.*Noted/);
  });
});

describe('a picture that a provider refuses', () => {
  it('leaves earlier pictures and thinking in the request', async () => {
    const t = await talkTo('anthropic', [{ thinking: 'Pondering', text: 'Seen' }, 'ok']);
    await t.reply('One', { images: [PNG] });
    expect(await t.reply('Two', { images: [HEIC] })).toBe('ok');
    expect(t.sent()).toContain(PNG.data);
    expect(t.sent()).toContain('Pondering');
  });

  it.each(EVERY_SERVICE)('does not end a tool loop on %s', async (service) => {
    const script = [calling('look', {}, { thinking: 'Hm' }), 'ok'];
    const t = await talkTo(service, script, { result: [{ type: 'image', ...HEIC }] });
    expect(await t.reply()).toBe('ok');
  });
});

describe('a history that cannot be made to fit', () => {
  it('loses its oldest turns from the request, and not from the store or a later summary', async () => {
    let summaries = 'length';
    const t = await talkTo('compatible', (body) => {
      const sent = JSON.stringify(body);
      if (sent.includes('You write the summary')) return { text: 'Sum', stop: summaries };
      return sent.length > 6000 ? TOO_LONG : 'ok';
    });
    for (let turn = 1; turn <= 12; turn++) expect(await t.reply(`Turn ${turn}. ${'word '.repeat(200)}`)).toBe('ok');
    expect(t.sent()).toMatch(/Earlier messages were left out.*Turn 11\..*Turn 12\./);
    expect(t.sent()).not.toContain('Turn 1.');
    expect(await t.agent.history('s')).toHaveLength(24);

    summaries = 'stop';
    const { length } = t.requests;
    expect(await t.agent.compact('s')).toEqual({ compacted: true });
    expect(t.sent(length)).toContain('Turn 1.');
    expect(await t.reply('hello')).toBe('ok');
    expect(t.sent()).toContain('Sum');
  });

  it('is answered by a fallback with a much smaller window', async () => {
    let down = false;
    const big = await SERVICES.compatible(() => (down ? { status: 503 } : 'big'));
    const small = await SERVICES.compatible((body) => (JSON.stringify(body).length > 9000 ? TOO_LONG : 'small'));
    const t = agentOn(({ provider }) => ({ big, small })[provider].model(), {
      provider: 'big',
      modelId: 'm',
      fallbacks: ['small/m'],
    });
    for (let turn = 0; turn < 20; turn++) await t.reply('word '.repeat(400));
    down = true;
    expect(await t.reply('hello')).toBe('small');
  });
});

it('runs no call of an answer that Anthropic has paused', async () => {
  const t = await talkTo('anthropic', [calling('look', {}, { stop: 'pause_turn' }), 'ok']);
  expect(await t.reply()).toBe('ok');
  expect(t.ran).toEqual([]);
});

it.each([{ 'api-key': 'dummy-0123456789' }, { Authorization: 'Bearer dummy-0123456789' }])(
  'hides the key in %j when a server quotes it',
  async (headers) => {
    const { provider } = await openAiMock([{ status: 401, error: 'Bad key dummy-0123456789' }]);
    const { reason } = await rig(await connect({ ...provider, headers }, 'm', recordingLogger())).send();
    expect(reason).toContain('Bad key [apiKey]');
  },
);
