import { expect, it, onTestFinished } from 'vitest';
import { eventually } from '../gateway/support.js';
import { openAiMock } from '../support/openai-mock.js';
import { telegramMock } from '../support/telegram-mock.js';
import { query } from './postgres.js';
import { backendOn, database, projectWith, serve } from './support.js';

it('gives a name to one gateway at a time, and passes it on when that leaves or loses its connection', async () => {
  const url = await database();
  const [one, other] = [await backendOn(url), await backendOn(url)];
  const follow = (backend: typeof one, name: string) => {
    const seen: boolean[] = [];
    const subscription = backend.lead(name).subscribe((leads) => seen.push(leads));
    onTestFinished(() => subscription.unsubscribe());
    return { seen, subscription, sees: (...all: boolean[]) => eventually(() => expect(seen).toEqual(all)) };
  };
  const first = follow(one, 'a');
  await first.sees(true);
  const second = follow(other, 'a');
  await second.sees(false);
  await follow(other, 'b').sees(true);
  first.subscription.unsubscribe();
  await second.sees(false, true);

  const third = follow(one, 'a');
  await third.sees(false);
  const locks = `FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;
  const cut = await query<{ pid: number }>(url, `SELECT pid, pg_terminate_backend(pid) ${locks}`);
  await eventually(async () => {
    // Two for each gateway's presence, and one for each name.
    const held = await query(url, `SELECT ${locks} AND pid NOT IN (${cut.map(({ pid }) => pid).join()})`);
    expect(held).toHaveLength(6);
    expect([second.seen.at(-1), third.seen.at(-1)].sort()).toEqual([false, true]);
  });
});

it('has one gateway listen to a bot, and another take over after a kill -9', async () => {
  const telegram = await telegramMock();
  const { baseUrl } = await openAiMock(({ messages }) => ({ text: `Reply to ${messages.at(-1)!.content}` }));
  const config = {
    ...{ databaseUrl: await database(), model: 'mock/m', providers: { mock: { api: 'openai-compatible', baseUrl } } },
    channels: { tg: { ...telegram.config, allowFrom: [telegram.ada] } },
  };
  const first = await serve(projectWith(config));
  await first.printed(/Listening to the channel tg/);
  const second = await serve(projectWith(config));
  telegram.say('one');
  await eventually(() => expect(telegram.texts()).toEqual(['Reply to one']));
  await eventually(async () => expect((await second.json('/api/runs?status=owed')).runs).toEqual([]));
  expect(second.output.stderr).not.toContain('Listening to the channel');

  first.child.kill('SIGKILL');
  await first.ended;
  telegram.say('two');
  await eventually(() => expect(telegram.texts()).toEqual(['Reply to one', 'Reply to two']));
  expect(telegram.conflicts).toBe(0);
});
