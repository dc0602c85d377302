import { createAgent, textOf, type Entry, type Store } from 'turnstream';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../src/testing/scripted-model.js';
import { recordingLogger } from './logger.js';
import { createHooks } from '../../src/hooks/create-hooks.js';

export const header = (sessionKey: string): Entry => ({
  type: 'session',
  version: 1,
  sessionId: 's1',
  sessionKey,
  timestamp: 1,
});

export const said = (content: string): Entry => ({
  type: 'message',
  runId: 'r1',
  message: { role: 'user', content, timestamp: 2 },
});

export const hold = async (store: Store, key: string, signal = new AbortController().signal) =>
  store.open(key, { signal, runId: crypto.randomUUID() });

export async function write(store: Store, key: string, ...entries: Entry[]) {
  const session = await hold(store, key);
  await Promise.all(entries.map(async (entry) => session.append(entry)));
  await session.release();
}

/** What every store must do. `open` gives an empty store for each test. */
export function storeSuite(name: string, open: () => Store | Promise<Store>) {
  describe(`${name}, as a store`, () => {
    it('reads a session that was never written as empty', async () => {
      const store = await open();
      await write(store, 'held');
      expect([await store.read('new'), await store.read('held')]).toEqual([[], []]);
    });

    it('gives the next holder what the last one wrote, and no more as it writes', async () => {
      const store = await open();
      const entries = [header('a'), said('one\r\n\u2028\0 \ud800 😀')];
      await write(store, 'a', ...entries);
      const session = await hold(store, 'a');
      await session.append(said('two'));
      expect(session.entries).toEqual(entries);
      expect(await store.read('a')).toEqual([...entries, said('two')]);
      await session.release();
    });

    it('keeps any two keys apart', async () => {
      const store = await open();
      const long = 'k'.repeat(5000);
      const keys = ['', '.', '..', '../x', '/', 'a/b', 'a\\b', 'a:b', 'a', 'A', 'con', '\0', "';--", '__proto__'];
      keys.push('\ud800', '\ud801', '\ufffd', '\u00e9', 'e\u0301', `${long}1`, `${long}2`);
      for (const key of keys) await write(store, key, header(key));
      for (const key of keys) expect(await store.read(key)).toEqual([header(key)]);
    });

    it('lands 200 concurrent appends of 100 KB whole and in call order', async () => {
      const store = await open();
      const entries = [header('a'), ...Array.from({ length: 200 }, (_, n) => said(`${n}`.padEnd(100_000, 'x')))];
      await write(store, 'a', ...entries);
      expect(await store.read('a')).toEqual(entries);
    });

    it('lets one holder in at a time', async () => {
      const store = await open();
      await write(store, 'a', header('a'));
      const count = async () => {
        const session = await hold(store, 'a');
        await new Promise((resolve) => setTimeout(resolve, 2));
        await session.append(said(`${session.entries.length}`));
        await session.release();
      };
      await Promise.all(Array.from({ length: 8 }, count));
      expect((await store.read('a')).slice(1)).toEqual([...'12345678'].map(said));
    });

    it('gives up a wait on abort, and holds up no other session', async () => {
      const store = await open();
      const first = await hold(store, 'a');
      const controller = new AbortController();
      const waiting = hold(store, 'a', controller.signal);
      await write(store, 'b', header('b'));
      controller.abort(new Error('Enough'));
      await expect(waiting).rejects.toThrow('Enough');
      await first.release();
      await write(store, 'a', header('a'));
      expect(await store.read('a')).toEqual([header('a')]);
    });

    it('starts empty after an archive', async () => {
      const store = await open();
      await write(store, 'a', header('a'), said('old'));
      const session = await hold(store, 'a');
      await session.archive();
      expect(await store.read('a')).toEqual([]);
      await session.append(header('a'));
      await session.append(said('new'));
      await session.release();
      expect(await store.read('a')).toEqual([header('a'), said('new')]);
    });

    it('runs no tool when the stream dies inside its arguments, and the next turn works', async () => {
      const store = await open();
      const ran: unknown[] = [];
      const tools = {
        read: {
          description: 'Reads',
          parameters: z.object({ path: z.string() }),
          execute: (params: unknown) => ran.push(params),
        },
      };
      const model = scriptedModel([
        [{ type: 'toolCall', id: 'c1', name: 'read', arguments: '{"path":"a' as never }],
        'Better now',
      ]);
      const agent = createAgent({ hooks: createHooks({ logger: recordingLogger() }), model, store, tools });
      expect((await agent.send({ sessionKey: 'a', content: 'one' })).status).toBe('failed');
      expect((await agent.send({ sessionKey: 'a', content: 'two' })).content).toBe('Better now');
      expect(ran).toEqual([]);
      expect((await agent.history('a')).map(textOf)).toEqual(['one', 'two', 'Better now']);
      await agent.close();
    });
  });
}
