// Discord does not list a bot's private chats, so each is found in another way.
import { expect, it, onTestFinished, vi } from 'vitest';
import { termsOf } from '../../src/gateway/chats/channels/refusal.js';
import { discord } from '../../src/gateway/chats/platforms/discord/bot.js';
import { sending } from '../../src/gateway/chats/platforms/discord/sending.js';
import { eventually, tempBackend } from '../gateway/support.js';
import { discordMock } from '../support/discord-mock.js';
import { listenTo } from './platform-suite.js';

const BOB = '100000000000000002';

async function rig(rules: object) {
  const [mock, backend] = [await discordMock(), await tempBackend()];
  await backend.bookmarks.advance('bot', { at: Date.now() });
  const start = (setup = {}) => listenTo(mock, { backend, channels: { bot: { ...mock.config, ...rules } }, ...setup });
  return { mock, backend, start };
}

it.each([{ allowFrom: [BOB] }, { allowFrom: ['*'], owners: [BOB] }, { allowFrom: ['*'], to: `user:${BOB}` }])(
  'answers a first message that was missed, under %j',
  async (rules) => {
    const { mock, start } = await rig(rules);
    mock.say('missed', { from: BOB });
    expect(await (await start()).heard()).toMatchObject([{ content: 'missed' }]);
  },
);

it('answers a stranger’s missed reply to a report', async () => {
  const { mock, start } = await rig({ allowFrom: ['*'] });
  const first = await start({ script: ['The build is red'] });
  await first.hook({ message: 'Report', deliver: true, channel: 'bot', to: `user:${BOB}` });
  await first.shows('The build is red');
  await first.gateway.stop();
  await eventually(() => expect(mock.listeners()).toBe(0));
  mock.say('Why?', { from: BOB });
  expect(await (await start()).heard()).toMatchObject([{ content: 'Why?' }]);
});

it('answers a stranger’s first message from while the connection was down', async () => {
  const { mock, start } = await rig({ allowFrom: ['*'] });
  const { heard, logger } = await start();
  mock.down = true;
  mock.drop();
  await eventually(() => expect(logger.warnings.join()).toMatch('is not heard'));
  mock.say('missed', { from: BOB });
  mock.down = false;
  expect(await heard()).toMatchObject([{ content: 'missed' }]);
});

it('takes "too fast" for a passing refusal, and opens a chat only once', async () => {
  const mock = await discordMock();
  const { chatWith } = await discord(mock.config);
  mock.opensTooFast = true;
  expect(await chatWith!(BOB).catch(termsOf)).toMatchObject({ passing: true });
  mock.opensTooFast = false;
  expect([await chatWith!(BOB), await chatWith!(BOB), mock.opened]).toEqual([
    mock.chatWith(BOB),
    mock.chatWith(BOB),
    [BOB],
  ]);
});

it('opens one chat a second', async () => {
  vi.useFakeTimers({ now: 0 });
  onTestFinished(() => void vi.useRealTimers());
  const createDM = async () => ({ id: String(Math.round(Date.now() / 1000)) });
  const { chatWith } = sending({ core: {}, api: { users: { createDM } } } as never);
  const seconds = Promise.all(['a', 'b', 'a', 'c'].map((person) => chatWith!(person)));
  await vi.runAllTimersAsync();
  expect(await seconds).toEqual(['0', '1', '0', '2']);
});
