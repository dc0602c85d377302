import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { configSchema } from '../../src/app/config/schema.js';
import { runCli } from '../support/process.js';
import { publicDeclarations } from '../package/declarations.js';

const declarations = publicDeclarations();

function expectPinned(name: string, text: string) {
  const file = new URL(`../package/api/${name}`, import.meta.url);
  if (import.meta.env.MODE === 'update') writeFileSync(file, text);
  const hint = `The public API differs from test/package/api/${name}. If that is meant, run \`npm run api\` and commit the result. Adding is safe; any other change breaks users`;
  expect(text, hint).toBe(readFileSync(file, 'utf8').replaceAll('\r\n', '\n'));
}

test('the exports and their signatures are those in the report', () => {
  const sections = [...declarations].map(
    ([entry, all]) => `// ===== ${entry} =====\n\n${all.map(({ text }) => text).join('\n\n')}\n`,
  );
  expectPinned('exports.txt', sections.join('\n'));
});

test('no public declaration says `any`', () => {
  const all = [...declarations.values()].flat();
  expect(all.map(({ name }) => name)).toEqual(expect.arrayContaining(['createAgent', 'TextBlock']));
  expect(all.filter(({ hasAny }) => hasAny).map(({ text }) => text)).toEqual([]);
});

/** The usage and flags of a command and of those below it, without their descriptions. */
async function usage(path: string[]): Promise<string[]> {
  const { stdout } = await runCli([...path, '--help']);
  const terms = (heading: string) =>
    [...(stdout.split(`\n${heading}:\n`)[1]?.split('\n\n')[0] ?? '').matchAll(/^ {2}(\S+(?: \S+)*)/gm)].map(
      ([, term]) => term,
    );
  const lines = [/^Usage: (.*)/.exec(stdout)![1], ...terms('Options').map((flag) => `  ${flag}`)];
  for (const [name] of terms('Commands').map((term) => term.split(/[ |]/))) {
    if (name !== 'help') lines.push(...(await usage([...path, name])));
  }
  return lines;
}

test('the commands and their flags are those in the report', async () => {
  expectPinned('commands.txt', `${(await usage([])).join('\n')}\n`);
});

/** A line for each key that holds a value, with that value's type. */
function keysOf(schema: any, path: string): string[] {
  const { anyOf = schema.oneOf, properties = {}, additionalProperties: rest, items, required = [] } = schema;
  if (anyOf) return anyOf.flatMap((option: unknown) => keysOf(option, path));
  const below = [
    ...Object.keys(properties)
      .sort()
      .flatMap((key) => keysOf(properties[key], `${path}.${key}${required.includes(key) ? '!' : ''}`)),
    ...(rest ? keysOf(rest, `${path}.*`) : []),
    ...(items ? keysOf(items, `${path}[]`) : []),
  ];
  const values = schema.enum ?? ('const' in schema ? [schema.const] : undefined);
  const type = values?.map((value: unknown) => JSON.stringify(value)).join(' | ') ?? schema.type;
  return below.length > 0 ? below : [`${path.slice(1)}${type ? `: ${type}` : ''}`];
}

test('the config’s keys are those in the report', () => {
  const keys = keysOf(z.toJSONSchema(configSchema, { io: 'input', unrepresentable: 'any' }), '');
  expectPinned('config.txt', `# ! marks a required key, and * any name.\n${[...new Set(keys)].join('\n')}\n`);
});
