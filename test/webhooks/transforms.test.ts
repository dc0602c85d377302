import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { transformLoader } from '../../src/app/transforms.js';
import { scratch } from '../support/process.js';
import { serve } from './support.js';

const withTransform = (transform, mapping = {}) =>
  serve(
    { mappings: [{ messageTemplate: 'own', name: 'Own', transform: { module: 'x' }, ...mapping }] },
    { loadTransform: async () => transform },
  );

describe('a transform', () => {
  it('keeps, skips or overrides the action, and its text is no template', async () => {
    const { post, texts, jobs } = await withTransform(async ({ payload }) => payload.answer);
    await post('x', {});
    expect((await post('x', { answer: null })).status).toBe(204);
    await post('x', { answer: { message: '{{path}}', sessionKey: 'hook:t', sessionKeySource: 'static' } });
    expect(texts()).toEqual(['own', '{{path}}']);
    expect(jobs[1].message).toMatchObject({ sessionKey: 'hook:t', metadata: { name: 'Own' } });
  });

  it('sees the request without its credentials, and wipes nothing with undefined', async () => {
    let seen;
    const { post, texts } = await withTransform((input) => ((seen = input), { message: undefined }));
    await post('a/b?q=1', { n: 1 });
    expect([seen.payload, seen.path, seen.url.search, texts()]).toEqual([{ n: 1 }, 'a/b', '?q=1', ['own']]);
    expect(seen.headers).toHaveProperty('host');
    expect(seen.headers).not.toHaveProperty('authorization');
  });

  it('may change the kind, or the wake mode either way', async () => {
    const turned = await withTransform(() => ({ kind: 'wake', text: 'hi' }), { sessionKey: 'hook:own' });
    await turned.post('x');
    const sooner = await withTransform(() => ({ mode: 'now' }), {
      action: 'wake',
      textTemplate: 'hi',
      wakeMode: 'next-heartbeat',
    });
    await sooner.post('x');
    expect([...turned.wakes, ...sooner.wakes]).toEqual(Array(2).fill({ text: 'hi', mode: 'now' }));
  });

  it('is held to the rules on keys and channels, and may skip what has no key', async () => {
    const { post } = await withTransform(({ payload }) => payload.answer, { sessionKey: 'hook:{{id}}' });
    const answers = [
      { sessionKey: 'agent:main:main' },
      { sessionKey: '' },
      { sessionKey: 'hook:1', channel: 'x' },
      {},
      null,
    ];
    const statuses = await Promise.all(answers.map(async (answer) => (await post('x', { answer })).status));
    expect(statuses).toEqual([400, 400, 400, 400, 204]);
  });

  it.each([
    [() => JSON.parse('{'), /"mapping-1" failed: .*JSON/],
    [() => ({ deliver: 'no' }), /malformed: deliver/],
  ])('that fails is a 500, explained in the log alone', async (transform, line) => {
    const { post, logger } = await withTransform(transform);
    expect(await post('x')).toMatchObject({ status: 500, body: { error: 'hook mapping failed' } });
    expect(logger.errors).toEqual([expect.stringMatching(line)]);
  });

  it('is aborted at its deadline, and its late answer starts nothing', async () => {
    let calls = 0;
    const late = ({ signal }) =>
      new Promise((resolve) => (calls++, signal.addEventListener('abort', () => resolve({}))));
    const { post, logger, jobs } = await withTransform(late, {
      forEach: 'a',
      transform: { module: 'x', timeoutMs: 20 },
    });
    expect((await post('x', { a: [1, 2] })).status).toBe(500);
    expect([calls, jobs, logger.errors]).toEqual([1, [], [expect.stringContaining('more than 20 ms')]]);
  });
});

describe('the loader', () => {
  it('reads TypeScript with its imports, and CommonJS, each file once', async () => {
    const load = transformLoader(
      scratch({
        'hooks/transforms/a.ts':
          "\uFEFFimport { step } from './step.js';\r\nlet n: number = 0;\r\nexport const transform = () => (n += step);\r\nexport const named = () => n;",
        'hooks/transforms/step.ts': 'export const step: number = 2;',
        'hooks/transforms/b.cjs': 'module.exports = () => "cjs";',
      }),
    );
    const call = async (reference) => (await load(reference))({});
    expect(await call({ module: 'a.ts' })).toBe(2);
    expect(await call({ module: './a.ts', export: 'named' })).toBe(2);
    expect(await call({ module: 'b.cjs' })).toBe('cjs');
    await expect(load({ module: 'a.ts', export: 'nmaed' })).rejects.toThrow('no function as nmaed');
    await expect(load({ module: 'gone.ts' })).rejects.toThrow('"gone.ts" is not in');
  });

  it('sees an edit after a reload', async () => {
    const dir = scratch({ 'hooks/transforms/a.mjs': 'export default () => 1;' });
    const call = async () => (await transformLoader(dir)({ module: 'a.mjs' }))({});
    expect(await call()).toBe(1);
    writeFileSync(join(dir, 'hooks/transforms/a.mjs'), 'export default () => 2;');
    expect(await call()).toBe(2);
  });

  it('refuses a module outside its folder before importing it', async () => {
    const dir = scratch({ 'hooks/transforms/keep': '' });
    const [outside, mark] = [join(dir, 'hooks/x.mjs'), join(dir, 'ran')];
    writeFileSync(
      outside,
      `(await import('node:fs')).writeFileSync(${JSON.stringify(mark)}, ''); export default () => {};`,
    );
    symlinkSync(outside, join(dir, 'hooks/transforms/link.mjs'));
    symlinkSync(join(dir, 'hooks'), join(dir, 'hooks/transforms/up'));
    for (const [module, folder] of [
      ['../x.mjs'],
      [outside],
      ['link.mjs'],
      ['up/x.mjs'],
      ['x.mjs', 'hooks'],
      ['x.mjs', 'hooks/transforms/up'],
    ]) {
      const loading = serve({ mappings: [{ transform: { module } }] }, { loadTransform: transformLoader(dir, folder) });
      await expect(loading).rejects.toThrow(/lies outside|must be a relative path/);
    }
    expect(existsSync(mark)).toBe(false);
  });
});
