import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Observable } from 'rxjs';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { createHooks } from '../../../src/index.js';
import { importModule } from '../../../src/openclaw/loader/import-module.js';
import { scratch } from '../../support/process.js';

const esm = (from: string) => `import { n } from '${from}'; export const value = n;`;
const exported = (n: number) => `export const n = ${n};`;

test.each([
  ['a.ts', esm('./b.js'), 'b.ts', exported],
  ['a.ts', esm('./b'), 'b.ts', exported],
  ['a.ts', esm('./b.mjs'), 'b.mjs', exported],
  ['a.mjs', esm('./b.mjs'), 'b.mjs', (n: number) => `export const n = await Promise.resolve(${n});`],
  ['a.js', esm('./b.js'), 'b.js', exported],
  ['a.cjs', `exports.value = require('./b.cjs').n;`, 'b.cjs', (n: number) => `exports.n = ${n};`],
  [
    'a.mjs',
    `import b from './b.json' with { type: 'json' }; export const value = b.n;`,
    'b.json',
    (n: number) => `{"n":${n}}`,
  ],
  ['node_modules/x/a.ts', esm('./b.js'), 'node_modules/x/b.js', exported],
])('%s (%s) sees a change to %s', async (entry, source, sibling, text) => {
  const dir = scratch({ [entry]: source, [sibling]: text(1), 'package.json': { type: 'module' } });
  expect((await importModule(join(dir, entry))).value).toBe(1);
  writeFileSync(join(dir, sibling), text(2));
  expect((await importModule(join(dir, entry))).value).toBe(2);
});

test('a self-contained .mjs is evaluated on each call', async () => {
  const file = join(scratch({ 'a.mjs': 'export default {};' }), 'a.mjs');
  expect((await importModule(file)).default).not.toBe((await importModule(file)).default);
});

test('modules get the host’s instances, in the entry and beyond it', async () => {
  const dir = scratch({
    'a.mjs': `export * from './b.mjs'; export { Observable } from 'rxjs';`,
    'b.mjs': `export { createHooks } from 'turnstream'; export { z } from 'zod';
      export { definePluginEntry } from 'openclaw/plugin-sdk/plugin-entry'; export { voidHook } from 'turnstream/operators';`,
    'c.cjs': `module.exports = require('rxjs').Observable;`,
  });
  const got: any = await importModule(join(dir, 'a.mjs'));
  expect([got.Observable, got.createHooks, got.z.string]).toEqual([Observable, createHooks, z.string]);
  expect([got.definePluginEntry(7), typeof got.voidHook]).toEqual([7, 'function']);
  expect((await importModule(join(dir, 'c.cjs'))).default).toBe(Observable);
});

test('a cycle, import.meta.url, an erased import, a BOM and CRLF all load', async () => {
  const dir = scratch({
    'a.ts': `\ufeffimport type { T } from 'openclaw/nowhere';\r\nimport { twice } from './b.ts';\r\nexport const one = (): number => 1;\r\nexport const got = [twice(), import.meta.url.endsWith('/a.ts')];`,
    'b.ts': `import { one } from './a.js'; export const twice = () => one() * 2;`,
  });
  const module = await importModule(join(dir, 'a.ts'));
  expect(module.got).toEqual([2, true]);
  expect(module.default).toBeUndefined();
});

test('a syntax error names its file and line', async () => {
  const dir = scratch({ 'a.ts': '\nexport const = 1;' });
  await expect(importModule(join(dir, 'a.ts'))).rejects.toThrow(/a\.ts:2/);
});
