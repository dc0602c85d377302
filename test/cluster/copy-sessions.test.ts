import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { jsonlStore } from '../../src/storage/jsonl/store.js';
import { nameFor } from '../../src/storage/jsonl/folder.js';
import { copyState } from '../../src/storage/postgres/copy/copy-state.js';
import { aged } from '../storage/support.js';
import { scratch } from '../support/process.js';
import { call, defer, header, holding, keysIn, said, write } from '../support/store-suite.js';
import { query } from './postgres.js';
import { AWKWARD, backendOn, database } from './support.js';

async function both() {
  const [url, stateDir] = [await database(), scratch()];
  const dir = join(stateDir, 'sessions');
  const copy = async () => expect((await copyState(stateDir, url)).problems).toEqual([]);
  return { url, dir, copy, files: jsonlStore(dir), store: (await backendOn(url)).store };
}

it('copies deferred calls, parents, times, and where the live part starts', async () => {
  const { url, dir, copy, files, store } = await both();
  await write(files, 'child', { ...header('child'), parent: AWKWARD });
  await write(files, AWKWARD, ...aged(AWKWARD, 5));
  await defer(files, AWKWARD, call(AWKWARD, 1, AWKWARD));
  utimesSync(join(dir, `${nameFor('child')}.jsonl`), 1_700_000_000, 1_700_000_000);
  await copy();
  expect(await store.deferred!()).toEqual([call(AWKWARD, 1, AWKWARD)]);
  expect(await store.list!({ limit: 9, parent: AWKWARD })).toEqual({
    sessions: [{ sessionKey: 'child', updatedAt: 1_700_000_000_000 }],
  });
  expect(await query(url, 'SELECT max(read_from) FROM turnstream.sessions')).toEqual([{ max: 5 }]);
});

it('never brings back a call that was settled, in the database or in the folder', async () => {
  const { copy, files, store } = await both();
  for (const key of ['answered there', 'forgotten there', 'answered here', 'reset here']) {
    await write(files, key, { ...header(key), parent: 'p' });
    await defer(files, key, call(key, 1), call(key, 2));
  }
  await copy();
  await defer(store, 'answered there');
  await holding(store, 'forgotten there', (session) => session.forget());
  await write(files, 'answered here', said('x'));
  await defer(files, 'answered here', call('answered here', 2), call('answered here', 3));
  await holding(files, 'reset here', (session) => session.archive());
  await write(files, 'reset here', { ...header('reset here'), sessionId: 's2' });
  await copy();
  expect(await store.deferred!()).toEqual([call('answered here', 2), call('answered here', 3)]);
  expect(await keysIn(store, 'p')).not.toContain('reset here');
});
