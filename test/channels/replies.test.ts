import fc from 'fast-check';
import { lastValueFrom } from 'rxjs';
import { createHooks } from 'turnstream';
import { expect, it } from 'vitest';
import { ShownText } from '../../src/gateway/chats/shown-text.js';
import { Writer } from '../../src/gateway/chats/writer.js';
import { eventually, SENDER } from '../gateway/support.js';
import { recordingLogger } from '../support/logger.js';
import { IN_GROUP, ownChannel, RULES, slowAnswer, startChat } from './support.js';

const WAITING = 'I cannot answer right now. Your message is kept, and I will answer as soon as I can.';
const overloaded = () => Object.assign(new Error('Overloaded'), { passing: true, statusCode: 503, isRetryable: true });
const slowDown = () => Object.assign(new Error('Slow down'), { retryAfterMs: 2001 });

it('ends with exactly the last text, whatever was shown before', async () => {
  const text = fc.array(fc.constantFrom('word', ' ', ' ', '\n', '😀', '<', 'x'.repeat(25)), { maxLength: 25 });
  const change = fc.record({ text: text.map((all) => all.join('')), steps: fc.nat(2) });
  const sizeOf = (piece: string) => piece.replaceAll('<', '&lt;').length;
  const property = fc.asyncProperty(fc.array(change, { minLength: 1, maxLength: 4 }), async (changes) => {
    const chat = ownChannel({ maxChars: 20, sizeOf });
    const shown = new ShownText(new Writer('own', chat.channel, recordingLogger()), { chat: 'ada' });
    for (const { text, steps } of changes) {
      shown.text = text;
      if (steps > 1) await shown.step();
      // Left under way while the text changes.
      if (steps > 0) void shown.step();
    }
    await lastValueFrom(shown.show(shown.text), { defaultValue: undefined });
    expect(chat.texts().join('').replace(/\s/g, '')).toBe(shown.text.replace(/\s/g, ''));
    expect(chat.history.filter((one) => sizeOf(one) > 20 || !one.trim() || /\p{Cs}/u.test(one))).toEqual([]);
  });
  await fc.assert(property, { seed: 18, numRuns: 60 });
});

it('removes streamed text that a guard then cancels', async () => {
  const answer = slowAnswer();
  const hooks = createHooks();
  hooks.on('message_sending', ({ content }) => ({ cancel: content.includes('secret') }), { stream: 'sentences' });
  const { chat, shows } = await startChat({ hooks, script: [answer.step] });
  await chat.say('go');
  answer.write('Here it comes. The ');
  await eventually(() => expect(chat.texts().join()).toContain('Here it comes.'));
  answer.write('secret is 7.');
  answer.end();
  await shows();
  expect(chat.history.join()).not.toContain('secret');
});

it('sends the reply anew if somebody has deleted the unfinished one', async () => {
  const answer = slowAnswer();
  const { chat, shows } = await startChat({ script: [answer.step] });
  await chat.say('go');
  answer.write('Half');
  await shows('Half');
  chat.posted.length = 0;
  answer.write(' and whole');
  answer.end();
  await shows('Half and whole');
});

it('shares the allowance for unfinished text among chats, and holds back no finished reply', async () => {
  const answers = [slowAnswer(), slowAnswer()];
  const own = ownChannel({ draftPauseMs: 3_600_000 });
  const { chat, model } = await startChat({ script: answers.map(({ step }) => step) }, RULES, own);
  await Promise.all([chat.say('go'), chat.say('go', { from: 'bob' })]);
  await eventually(() => expect(model.requests).toHaveLength(2));
  for (const answer of answers) answer.write('Half');
  await eventually(() => expect(chat.history).toContain('Half'));
  for (const answer of answers) answer.write(' and whole');
  for (const answer of answers) answer.end();
  await eventually(() => expect(chat.texts()).toEqual(['Half and whole', 'Half and whole']));
  expect(chat.history.filter((text) => text === 'Half')).toHaveLength(1);
});

it('posts nothing for silence in a group', async () => {
  const { chat, idle, model } = await startChat({ script: ['NO_REPLY'] });
  await chat.say('never mind', IN_GROUP);
  await idle();
  expect(model.requests).toHaveLength(1);
  expect(chat.history).toEqual([]);
});

it('tells each sender once that the turn waits, also one who is held back untried, and not a webhook', async () => {
  let down = true;
  let calls = 0;
  const step = () => (calls++, down ? overloaded() : 'At last');
  const people = ['ada', 'bob', 'cy', 'dee'];
  const { chat, hook, idle } = await startChat({ script: Array(200).fill(step) }, { ...RULES, allowFrom: ['*'] });
  await hook({ message: 'build', channel: 'own', to: 'ops' });
  for (const from of people) {
    await chat.say('hello', { from });
    await eventually(() => expect(chat.texts(from)).toEqual([WAITING]));
  }
  const before = calls;
  await eventually(() => expect(calls).toBeGreaterThan(before + 1));
  down = false;
  await idle();
  for (const from of people) expect(chat.texts(from)).toEqual([WAITING, 'At last']);
  expect(chat.texts('ops')).toEqual(['At last']);
});

it('answers a /stop of a turn that waits', async () => {
  const { chat, shows, idle } = await startChat({
    script: [() => Object.assign(overloaded(), { retryAfterMs: 60_000 })],
  });
  await chat.say('hello');
  await shows(WAITING);
  await chat.say('/stop');
  await shows(WAITING, 'Stopped.');
  await idle();
});

it('goes on with a long reply where the channel’s fault stopped it, with no second model call', async () => {
  const parts = ['a', 'b', 'c'].map((letter) => `${letter.repeat(290)} `);
  const { chat, model, idle, logger } = await startChat({ script: [parts.join('')] });
  chat.failures.push(undefined, slowDown());
  await chat.say('go');
  await idle();
  expect(logger.warnings.join()).toContain('waits for the channel: Slow down');
  expect(chat.history).toEqual(parts);
  expect(chat.texts()).toEqual(parts);
  expect(model.requests).toHaveLength(1);
});

it('removes unfinished text at a stop, since the turn will be resumed', async () => {
  const answer = slowAnswer();
  const { chat, shows, gateway } = await startChat({ script: [answer.step] });
  await chat.say('go');
  answer.write('Half');
  await shows('Half');
  await gateway.stop();
  expect(chat.texts()).toEqual([]);
});

it('sends a heartbeat and a mapping to the channel’s `to`, unless they name a chat', async () => {
  const mappings = [
    { match: { path: 'ci' }, messageTemplate: 'CI', channel: 'own' },
    { match: { path: 'page' }, messageTemplate: 'Page', channel: 'own', to: 'user:bob' },
  ];
  const webhooks = { enabled: true, token: SENDER, mappings };
  const { chat, json, idle } = await startChat({ webhooks, script: ['Beat', 'CI', 'Page'] }, { ...RULES, to: -5 });
  for (const path of ['wake', 'ci', 'page']) {
    await json(`/hooks/${path}`, { text: 'Look' }, SENDER);
    await idle();
  }
  expect(chat.posted.map(({ chat, text }) => `${chat} ${text}`)).toEqual(['-5 Beat', '-5 CI', 'bob Page']);
});

it('fails a reply that names no chat, with the key to set', async () => {
  const { hook, settled } = await startChat({ script: ['Hi'] }, { allowFrom: ['ada'] });
  const { runId } = await hook({ message: 'build', channel: 'own' });
  expect(await settled(runId)).toMatchObject({
    status: 'failed',
    reason: 'The message names no chat. Set channels.own.to',
  });
});

it('shows a reply’s media as addresses', async () => {
  const hooks = createHooks();
  hooks.on('reply_payload_sending', ({ payload }) => ({
    payload: { ...payload, mediaUrl: 'https://example.com/a.png' },
  }));
  const { chat, shows } = await startChat({ hooks, script: ['Look'] });
  await chat.say('go');
  await shows('Look\nhttps://example.com/a.png');
});
