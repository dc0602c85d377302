import { execFile } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { scratch } from '../support/process.js';

const inProject = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Each import, and the rules that it breaks. A row's importer is in no other row. */
const IMPORTS: [from: string, to: string, rules: string[], only?: 'type'][] = [
  ['src/agent/run/a.ts', 'src/guard/turn/x.ts', []],
  ['src/guard/turn/a.ts', 'src/agent/turn/x.ts', ['imports-run-one-way'], 'type'],
  ['src/hosts/a.ts', 'src/agent/turn/x.ts', ['imports-run-one-way']],
  ['src/openclaw/host/a.ts', 'src/app/config/x.ts', ['imports-run-one-way']],
  ['src/guard/turn/b.ts', 'src/guard/tools/x.ts', ['imports-run-one-way']],
  ['src/agent/turn/a.ts', 'src/agent/x.ts', ['imports-run-one-way']],
  ['src/gateway/queue/a.ts', 'src/gateway/http/x.ts', ['imports-run-one-way']],
  ['src/storage/jsonl/a.ts', 'src/storage/sqlite/x.ts', ['imports-run-one-way']],
  ['src/openclaw/a.ts', 'src/openclaw/host/x.ts', ['imports-run-one-way']],
  ['src/app/serve/a.ts', 'src/app/check.ts', ['imports-run-one-way']],
  ['src/app/new/a.ts', 'src/errors/x.ts', ['every-folder-has-a-layer']],
  ['src/hooks/a.ts', 'src/hooks/b.ts', ['no-cycles-not-even-of-types'], 'type'],
  ['src/hooks/b.ts', 'src/hooks/a.ts', [], 'type'],
  ['src/cli/a.ts', 'absent', ['every-import-resolves']],
  ['operators/a.ts', 'rxjs', []],
  ['operators/b.ts', 'src/hooks/x.ts', ['operators-stand-alone']],
  ['src/async/a.ts', 'operators/x.ts', ['operators-stand-alone'], 'type'],
  ['src/hosts/b.ts', 'src/guard/index.ts', []],
  ['src/hosts/c.ts', 'src/guard/turn/x.ts', ['hosts-use-the-public-guard'], 'type'],
  ['src/agent/a.ts', 'src/guard/open/x.ts', ['open-turn-has-one-door'], 'type'],
  ['src/agent/b.ts', 'src/guard/tools/run-tool.ts', ['effects-go-through-the-guard']],
  ['src/agent/c.ts', 'src/guard/tools/run-tool.ts', [], 'type'],
  ['src/app/a.ts', 'src/plugins/budget/budget.ts', []],
  ['src/app/b.ts', 'src/plugins/budget/x.ts', ['plugins-lend-nothing']],
  ['src/app/c.ts', 'src/index.ts', ['entries-are-for-users']],
  ['src/app/d.ts', 'src/testing/x.ts', ['only-tests-use-the-test-kit']],
  ['src/guard/a.ts', 'json5', ['portable-code-loads-only-rxjs-and-zod']],
  ['src/testing/index.ts', 'src/http/decode-text.ts', ['only-ui-loads-the-decoder']],
  ['src/storage/a.ts', '@exodus/bytes/utf8.js', ['bytes-are-decoded-in-one-place']],
  ['src/gateway/a.ts', 'node:fs', ['files-and-processes-belong-to-node']],
];

test('each import rule refuses what it is there for, also where node_modules is a link', async () => {
  const isOurs = (path: string) => path.endsWith('.ts');
  const specifier = (from: string, to: string) =>
    isOurs(to) ? `./${posix.relative(dirname(from), to).replace(/ts$/, 'js')}` : to;
  const cwd = scratch({
    'tsconfig.json': { compilerOptions: { module: 'nodenext' } },
    ...Object.fromEntries(IMPORTS.flatMap(([, to]) => (isOurs(to) ? [[to, 'export class X {}']] : []))),
    ...Object.fromEntries(
      IMPORTS.map(([from, to, , only = '']) => [from, `import ${only} { X } from '${specifier(from, to)}';`]),
    ),
  });
  symlinkSync(inProject('node_modules'), join(cwd, 'node_modules'), 'junction');
  const command = inProject('node_modules/dependency-cruiser/bin/dependency-cruise.mjs');
  const args = [command, 'operators', 'src', '--config', inProject('.ci/imports.cjs'), '--output-type', 'json'];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env: {} });

  const { violations } = JSON.parse(stdout).summary as { violations: { from: string; rule: { name: string } }[] };
  expect(violations.map(({ from, rule }) => `${from}: ${rule.name}`).sort()).toEqual(
    IMPORTS.flatMap(([from, , rules]) => rules.map((rule) => `${from}: ${rule}`)).sort(),
  );
}, 60_000);
