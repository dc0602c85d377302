import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jsonlStore, openPostgres } from 'turnstream/node';
import { expect, it, vi } from 'vitest';
import { nameFor } from '../../src/storage/jsonl/folder.js';
import { scratch } from '../support/process.js';
import { header, keysIn, said, write } from '../support/store-suite.js';

it('refuses a wrong option of a store, and names the fix', async () => {
  expect(() => jsonlStore(scratch(), { loger: console } as never)).toThrow(/jsonlStore.*loger.*logger/s);
  expect(() => jsonlStore(scratch(), { logger: console.log } as never)).toThrow(/logger/);
  expect(() => jsonlStore('')).toThrow(/folder of jsonlStore/);
  // These are refused before anything is opened.
  const url = `postgres:///none?host=${scratch()}`;
  await expect(openPostgres(url, { maxjobs: 5 } as never)).rejects.toThrow(/openPostgres.*maxjobs.*maxJobs/s);
  await expect(openPostgres(url, { maxJobs: NaN })).rejects.toThrow(/maxJobs/);
  await expect(openPostgres(undefined as never, { maxJobs: 0 })).rejects.toThrow(/URL of openPostgres.*missing/);
});

it('lists its sessions although its logger fails', async () => {
  const dir = scratch();
  const fallback = vi.spyOn(console, 'error').mockImplementation(() => undefined);
  const store = jsonlStore(dir, { logger: { warn: () => Promise.reject(new Error('Full')), error: console.error } });
  await write(store, 'a', header('a'));
  writeFileSync(join(dir, `${nameFor('b')}.jsonl`), 'damaged\n');
  expect(await keysIn(store)).toEqual(['a']);
  await vi.waitFor(() => expect(fallback).toHaveBeenCalledWith(expect.stringMatching(/Full.*Not listed/)));
  fallback.mockRestore();
});

it('makes a folder that git ignores', async () => {
  const dir = join(scratch(), 'sessions');
  await write(jsonlStore(dir), 'a', header('a'));
  expect(readFileSync(join(dir, '.gitignore'), 'utf8')).toMatch(/^\*$/m);
});

it('refuses a line that an editor has saved in another encoding', async () => {
  const dir = scratch();
  await write(jsonlStore(dir), 'a', header('a'));
  appendFileSync(join(dir, `${nameFor('a')}.jsonl`), `${JSON.stringify(said('café'))}\n`, 'latin1');
  expect(() => jsonlStore(dir).read('a')).toThrow(/\.jsonl:2 is not valid JSON in UTF-8/);
});
