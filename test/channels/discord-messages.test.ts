import { describe, expect, it } from 'vitest';
import { eventually, tempBackend } from '../gateway/support.js';
import { discordMock } from '../support/discord-mock.js';
import { listenTo } from './platform-suite.js';

const forward = (message: object) => ({ message_snapshots: [{ message }] });

const CASES: [object, string][] = [
  [{ sticker_items: [{ name: 'Wave' }] }, 'Sticker: Wave'],
  [{ poll: { question: { text: 'Tea?' }, answers: [{ poll_media: { text: 'Yes' } }] } }, 'Poll: Tea?\n- Yes'],
  [
    forward({ embeds: [{ title: 'Build', url: 'https://ci.test', fields: [{ name: 'Is', value: 'red' }] }] }),
    '[Build](https://ci.test)\nIs: red',
  ],
  [forward({ components: [{ type: 17, components: [{ type: 10, content: 'Deep' }] }] }), 'Deep'],
];

it('reads each kind of message, says what it cannot, and answers no notice', async () => {
  const { mock, heard, shows } = await listenTo(await discordMock());
  for (const type of [6, 999]) mock.say('A notice', {}, { type });
  for (const [fields] of CASES) mock.say('', {}, fields);
  expect(await heard(CASES.length)).toMatchObject(CASES.map(([, text]) => ({ content: '', quoted: [{ text }] })));
  mock.say('', {}, { shared_client_theme: {} });
  await shows('The message was left out: that kind cannot be read.');
});

it('takes a mention of its own role and of no other, and says when Discord hides the text', async () => {
  const { mock, heard, shows } = await listenTo(await discordMock());
  const toRole = (role: string) => mock.say(`<@&${role}> hello`, { group: true }, { mention_roles: [role] });
  toRole('7');
  toRole(mock.role);
  await shows(expect.stringMatching(/^The text was left out: .* Mention the bot itself\.$/));
  expect(await heard()).toHaveLength(1);
  mock.contentIntent = true;
  toRole(mock.role);
  expect(await heard()).toMatchObject([{ content: 'hello' }]);
  mock.say('', {}, { content: 'end' });
  expect(await heard()).toMatchObject([{ content: 'end' }]);
});

it('loses no mention of its role when the roles cannot be looked up at first', async () => {
  const { mock, heard } = await listenTo(await discordMock());
  mock.say('first');
  await heard();
  mock.contentIntent = true;
  mock.failedRoles.push(502);
  mock.say(`<@&${mock.role}> hello`, { group: true }, { mention_roles: [mock.role] });
  expect(await heard()).toMatchObject([{ content: 'hello' }]);
  expect(mock.failedRoles).toEqual([]);
});

it('quotes the message that is replied to, or says that Discord hides it', async () => {
  const { mock, heard, shows } = await listenTo(await discordMock());
  const { message } = mock.say('No', { group: true, from: mock.bob });
  const ask = () => mock.say('why?', { group: true, mention: true }, { type: 19, referenced_message: message });
  ask();
  await shows('The message that was replied to was left out: Discord hides it from the bot.');
  await heard();
  mock.contentIntent = true;
  ask();
  expect(await heard()).toMatchObject([{ content: 'why?', quoted: [{ from: 'Bob', text: 'No' }] }]);
});

it('says so if the message that is replied to has been deleted', async () => {
  const { mock, shows } = await listenTo(await discordMock());
  mock.say('why?', {}, { type: 19, referenced_message: null });
  await shows('The message that was replied to was left out: Discord did not give it.');
});

it('catches up on a first private message, and on a thread behind more than a page of others', async () => {
  const [mock, backend] = [await discordMock(), await tempBackend()];
  await backend.bookmarks.advance('bot', { at: Date.now() });
  mock.say('private');
  mock.say('a stranger', { from: mock.bob, group: true, mention: true, thread: '77' });
  for (let at = 0; at < 150; at++) mock.say('chatter', { group: true, thread: '77' });
  mock.say('in a thread', { group: true, mention: true, thread: '77' });
  const { heard, logger } = await listenTo(mock, { backend });
  expect(await heard(2)).toMatchObject([
    { content: 'in a thread', sessionKey: 'chat:bot:group:77' },
    { content: 'private', isGroup: false },
  ]);
  expect(logger.warnings).toEqual([]);
});

describe('a thread’s first message', () => {
  async function start(contentIntent = true) {
    const started = await listenTo(await discordMock(), { script: Array(2).fill('Because') });
    const { mock } = started;
    mock.contentIntent = contentIntent;
    const { message } = mock.say('The launch moves', { group: true, from: mock.bob });
    const inside = { group: true, thread: message.id };
    return {
      ...started,
      open: (referenced_message: object | null = message) => mock.say('', inside, { type: 21, referenced_message }),
      ask: () => mock.say('why?', { ...inside, mention: true }),
    };
  }

  it('is quoted until the bot has answered there', async () => {
    const { mock, heard, open, ask } = await start();
    open();
    ask();
    expect(await heard()).toMatchObject([{ content: 'why?', quoted: [{ from: 'Bob', text: 'The launch moves' }] }]);
    await eventually(() => expect(mock.posted).toHaveLength(1));
    ask();
    expect((await heard()).map(({ quoted }) => quoted)).toEqual([undefined]);
  });

  it('is quoted in a forum, where it is inside the thread, and a thread without one has no quote', async () => {
    const { mock, heard, ask } = await start();
    mock.say('The post', { group: true, thread: '77', from: mock.bob }, { id: '77' });
    mock.say('why?', { group: true, thread: '77', mention: true });
    expect(await heard()).toMatchObject([{ quoted: [{ from: 'Bob', text: 'The post' }] }]);
    ask();
    expect(await heard()).toMatchObject([{ content: 'why?' }]);
  });

  it.each([
    ['hides it from the bot', undefined],
    ['did not give it', null],
  ])('is missed aloud if Discord %s', async (why, first) => {
    const { mock, open, ask } = await start(false);
    open(first);
    ask();
    const texts = ['Because', `The thread's first message was left out: Discord ${why}.`];
    await eventually(() => expect(mock.posted.map(({ text }) => text).toSorted()).toEqual(texts));
  });
});

it('answers what a stranger wrote while nobody listened, once they write again', async () => {
  const [mock, backend] = [await discordMock(), await tempBackend()];
  await backend.bookmarks.advance('bot', { chat: '*', at: Date.now() });
  mock.say('missed', { from: mock.bob });
  // A gateway has listened since, and could not list that chat.
  await backend.bookmarks.advance('bot', { at: Date.now() + 1000 });
  const { heard } = await listenTo(mock, { backend, channels: { bot: { ...mock.config, allowFrom: ['*'] } } });
  mock.say('again', { from: mock.bob });
  expect(await heard(2)).toMatchObject([{ content: 'missed' }, { content: 'again' }]);
});
