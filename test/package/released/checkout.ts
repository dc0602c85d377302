import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inject } from 'vitest';
import { fileOf, root, samplesIn } from '../../docs/support.js';

/** The release whose examples and manual must keep working. */
const COMMIT = '65b65a097b447af2c4bce9dfede142296e2dbb98';

/** What its programs import, other than the package and what that installs. */
const PACKAGES = [
  '@ag-ui/client',
  '@ai-sdk/anthropic',
  '@ai-sdk/openai',
  '@ai-sdk/react',
  '@hono/node-server',
  '@types/node',
  '@types/react',
  '@types/react-dom',
  'ai',
  'commander',
  'esbuild',
  'hono',
  'pino',
  'react',
  'react-dom',
  'vitest',
];

if (spawnSync('git', ['cat-file', '-e', COMMIT], { cwd: root }).status !== 0) {
  throw new Error(
    `The released examples are taken from commit ${COMMIT}, which git cannot find here. ` +
      'In a shallow clone, run `git fetch --unshallow`.',
  );
}

/** Below the app that installed the tarball, so that `turnstream` is the packed package. */
export const dir = mkdtempSync(join(inject('app'), 'released-'));

const paths = ['README.md', 'docs', 'examples', 'test/e2e/tour.txt', 'tsconfig.json'];
const archive = execFileSync('git', ['archive', COMMIT, ...paths], { cwd: root, maxBuffer: Infinity });
execFileSync('tar', ['-xf', '-'], { cwd: dir, input: archive });

export const released = (path: string) => readFileSync(join(dir, path), 'utf8');

// Its `paths` lead to the sources.
export const compilerOptions = { ...JSON.parse(released('tsconfig.json')).compilerOptions, paths: undefined };
writeFileSync(join(dir, 'tsconfig.json'), JSON.stringify({ compilerOptions }));

// Linked here and not in the app, which must go on having only what the tarball brings.
for (const name of PACKAGES) {
  const link = join(dir, 'node_modules', name);
  mkdirSync(dirname(link), { recursive: true });
  symlinkSync(join(root, 'node_modules', name), link, 'junction');
}

const filesIn = (folder: string, pattern: RegExp) =>
  readdirSync(join(dir, folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => pattern.test(name))
    .map((name) => `${folder}/${name}`);

/** The file of each program and config, by its name: an example's path, or a sample's `page:line` in that commit. */
export const files = new Map(filesIn('examples', /\.tsx?$/).map((path) => [path, join(dir, path)]));

for (const page of ['README.md', ...filesIn('docs', /\.md$/)]) {
  const samples = ['ts', 'tsx', 'json5'].flatMap((language) => samplesIn(page, language, released(page)));
  for (const { line, language, code } of samples) {
    const file = join(dir, fileOf(code) ?? `${page}-${line}.${language}`);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, code);
    files.set(`${page}:${line}`, file);
  }
}

export const codeOf = (name: string) => readFileSync(files.get(name)!, 'utf8');
