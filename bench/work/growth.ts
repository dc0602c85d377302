// Arguments: a job and its size.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { count, filter, lastValueFrom, map, range, Subject } from 'rxjs';
import { createAgent, createHooks, type Chunk, type Model } from 'turnstream';
import { jsonlStore } from 'turnstream/node';
import { redact } from 'turnstream/plugins';
import { enter } from '../timing.js';

const [job = '', given = ''] = process.argv.slice(2);
const size = Number(given);

const finish: Chunk = { type: 'finish', stopReason: 'stop' };
const instant: Model = () => [{ type: 'text', text: 'Hello' }, finish];
const roomy = { contextTokens: Infinity, queuedPerSession: Infinity };

/** All the messages are accepted before the model answers the first. */
const burst = (sessionKeyOf: (at: number) => string) => async (): Promise<void> => {
  const gate = new Subject<Chunk>();
  let open = false;
  const agent = createAgent({
    limits: roomy,
    model: (...call) => (open ? instant(...call) : gate),
    store: { open: () => ({ entries: [], append() {}, archive: () => undefined, release() {} }), read: () => [] },
  });
  const replied$ = range(size).pipe(
    map((at) => ({ sessionKey: sessionKeyOf(at), content: 'Hello' })),
    agent.flow,
    filter((event) => event.type === 'turn_end' && event.outcome.status === 'replied'),
    count(),
  );
  const replied = lastValueFrom(replied$);
  open = true;
  gate.next(finish);
  assert.equal(await replied, size);
};

const JOBS: Record<string, () => Promise<() => unknown> | (() => unknown)> = {
  handlers() {
    const hooks = createHooks();
    for (let at = 0; at < size; at++) hooks.on('message_sending', () => Promise.resolve({ content: `${at}` }));
    return async () =>
      assert.equal((await hooks.dispatch('message_sending', { to: 'ada', content: '' }))?.content, `${size - 1}`);
  },

  async history() {
    const dir = mkdtempSync(join(tmpdir(), 'turnstream-bench-'));
    process.on('exit', () => rmSync(dir, { recursive: true }));
    const store = jsonlStore(dir);
    const session = await store.open('ada', { signal: new AbortController().signal, runId: 'earlier' });
    await session.append({ type: 'session', version: 1, sessionId: 'one', sessionKey: 'ada', timestamp: 0 });
    const message = { role: 'user', content: 'A message of some length. '.repeat(8), timestamp: 0 } as const;
    for (let at = 0; at < size; at++) await session.append({ type: 'message', runId: 'earlier', message });
    await session.release();
    const agent = createAgent({ model: instant, store, limits: roomy });
    return async () => assert.equal((await agent.send({ sessionKey: 'ada', content: 'Hello' })).content, 'Hello');
  },

  redactor() {
    const hooks = createHooks();
    hooks.use(redact());
    const text = 'Write to ada@example.com, and say that all is well with it. ';
    const chunks = text.repeat(size / text.length).match(/.{1,20}/g) ?? [];
    const model: Model = () => [...chunks.map((piece) => ({ type: 'text' as const, text: piece })), finish];
    return async () => {
      const { content = '@' } = await createAgent({ hooks, model }).send({ sessionKey: 'ada', content: 'Hello' });
      assert(content.length > size / 2 && !content.includes('@'));
    };
  },

  sessions: () => burst((at) => `user${at}`),
  queue: () => burst(() => 'ada'),
};

const work = await JOBS[job]?.();
assert(work, `No job is called ${job}`);
enter({ work });
