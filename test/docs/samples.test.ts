import { join } from 'node:path';
import ts from 'typescript';
import { expect, it, onTestFinished, vi } from 'vitest';
import { loadConfig } from '../../src/node/config/load.js';
import { scratch } from '../support/process.js';
import { compile, pages, root, samplesIn } from './support.js';

it('compiles every TypeScript sample, and refuses a wrong one', () => {
  const wrong = { page: 'wrong', line: 0, code: "import { createHooks } from 'turnstream';\ncreateHooks().off();" };
  const samples = [...pages.flatMap((page) => samplesIn(page, 'ts')), wrong];
  const files = samples.map((_, at) => join(root, `docs/sample-${at}.ts`).replaceAll('\\', '/'));
  const program = compile(files, new Map(files.map((file, at) => [file, samples[at]!.code])));

  const problems = samples.flatMap(({ page, line }, at) => {
    const source = program.getSourceFile(files[at]!)!;
    return [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)].map(
      ({ start = 0, messageText }) =>
        `${page}:${line + 1 + source.getLineAndCharacterOfPosition(start).line}: ${ts.flattenDiagnosticMessageText(messageText, '\n')}`,
    );
  });

  expect(problems).toEqual([expect.stringMatching(/^wrong:2: Property 'off' does not exist/)]);
  expect(samples.length).toBeGreaterThan(pages.length);
});

it.each(pages.flatMap((page) => samplesIn(page, 'json5')))('loads the config at $page:$line', async ({ code }) => {
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [, name] of code.matchAll(/\$\{(\w+)/g))
    vi.stubEnv(name!, name!.endsWith('DATABASE_URL') ? 'postgres://127.0.0.1/dummy' : `a-dummy-value-for-${name}`);

  const { config } = await loadConfig(join(scratch({ 'turnstream.json5': code }), 'turnstream.json5'));

  expect(config).not.toEqual({});
});
