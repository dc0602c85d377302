import { expect, test } from 'vitest';
import { read } from '../../docs/support.js';
import { BROKEN } from './broken.js';
import { codeOf, files } from './checkout.js';
import { loads } from './configs.js';
import { EXAMPLES } from './examples.js';
import { typeErrorsIn } from './programs.js';
import { SAMPLES } from './samples.js';

const CHECKS = { ...EXAMPLES, ...SAMPLES };

const names = [...files.keys()];
const isConfig = (name: string) => files.get(name)!.endsWith('.json5');

async function works(name: string) {
  if (isConfig(name)) return loads(codeOf(name));
  expect(typeErrorsIn(name)).toBe('');
  const check = CHECKS[name];
  if (typeof check === 'function') await check(name);
}

test('every released program is run, or says why not', () => {
  expect(Object.keys(CHECKS).sort()).toEqual(names.filter((name) => !isConfig(name)).sort());
});

test.each(names.filter((name) => !(name in BROKEN)))('%s still works', works);

test.each(Object.entries(BROKEN))('%s is broken on purpose, and has an upgrade step', async (name, step) => {
  expect(names).toContain(name);
  expect(step).toMatch(/\w/);
  expect(read('docs/upgrading.md').replace(/\s+/g, ' ')).toContain(step);
  const [{ status }] = await Promise.allSettled([works(name)]);
  expect(status, 'It works, so take it out of broken.ts').toBe('rejected');
});

test.each(['{ gateway: { prot: 1 } }', '{ channels: {}, gateway: { prot: 1 } }'])('%s does not load', (config) =>
  expect(loads(config)).rejects.toThrow('prot'),
);
