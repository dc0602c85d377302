import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, it } from 'vitest';
import { DEFAULT_LIMITS } from '../../src/messages/limits.js';
import { FENCE, pages, read, root } from './support.js';

const proseOf = (page: string) => read(page).replace(FENCE, '');

/** As GitHub makes them. */
const anchorsIn = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const linksIn = (page: string) =>
  [...proseOf(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    target: path ? posix.join(posix.dirname(page), path) : page,
    anchor,
  }));

it.each(pages)('resolves every link of %s', (page) => {
  const broken = linksIn(page).filter(
    ({ target, anchor }) => !existsSync(join(root, target)) || (anchor && !anchorsIn(target).includes(anchor)),
  );
  expect(broken).toEqual([]);
});

it('ships each source file that the manual gives as reference, since no .d.ts has a schema’s comments', () => {
  const { files } = JSON.parse(read('package.json')) as { files: string[] };
  const linked = pages.flatMap(linksIn).flatMap(({ target }) => (target.startsWith('src/') ? target : []));

  expect(files).toEqual(expect.arrayContaining(linked));
  expect(files.filter((file) => file.startsWith('src/') && !existsSync(join(root, file)))).toEqual([]);
});

it('links the manual’s front from the README, and every page from there', () => {
  const targetsOf = (page: string) => linksIn(page).map(({ target }) => target);
  const linked = ['README.md', 'docs/README.md', ...targetsOf('docs/README.md')];

  expect(targetsOf('README.md')).toContain('docs/README.md');
  expect(pages.filter((page) => !linked.includes(page))).toEqual([]);
});

it.each(Object.entries(DEFAULT_LIMITS))('gives the default of limits.%s', (name, value) => {
  expect(read('docs/limits.md')).toMatch(new RegExp(`^\\| \`${name}\` +\\| ${value.toLocaleString('en-US')} `, 'm'));
});
