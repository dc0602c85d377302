import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { loadConfig } from '../../src/app/config/load.js';
import { scratch } from '../support/process.js';

const load = (text) => loadConfig(join(scratch({ 'agent.json5': text }), 'agent.json5'));
const problems = (text) =>
  load(text).then(
    () => [],
    (error) => [error.name, ...error.message.split('\n').map((line) => line.replace(/^.*agent\.json5/, 'FILE'))],
  );

afterEach(() => vi.unstubAllEnvs());

describe('a config', () => {
  it('loads as Windows saves it, with paths relative to the file', async () => {
    const loaded = await load('\uFEFF// Mine\r\n{\r\n  stateDir: "state",\r\n  limits: { steps: Infinity },\r\n}\r\n');
    expect(loaded.config).toEqual({ stateDir: 'state', limits: { steps: Infinity } });
    expect(loaded.stateDir).toBe(join(loaded.baseDir, 'state'));
  });

  it('reads variables as text, once', async () => {
    vi.stubEnv('WHO', '", model: "$& ${OTHER}');
    vi.stubEnv('EMPTY', '');
    const { config } = await load('{ systemPrompt: "${WHO}|${EMPTY:-none}|$${WHO}" }');
    expect(config).toEqual({ systemPrompt: '", model: "$& ${OTHER}|none|${WHO}' });
  });

  it.each([
    ['{ modle: "a/b" }', 'FILE: modle: There is no such key. Did you mean "model"?'],
    ['{ recording: { banana: 1 } }', 'FILE: recording.banana: There is no such key. Use one of: enabled, file.'],
    ['{ limits: { step: 1 } }', 'FILE: limits.step: There is no such key. Did you mean "steps"?'],
    ['{ limits: { steps: 0 } }', 'FILE: limits.steps: It must be a whole number, 1 or more, not 0'],
    ['{ idleResetMs: "secret" }', 'FILE: idleResetMs: Give a number, not text'],
    ['{ providers: { a: { api: "anthropic" } } }', 'FILE: providers.a.apiKey: It is missing. Give text in quotes'],
    [
      '{ providers: { a: { api: "openai" } } }',
      'FILE: providers.a.api: Give "openai-compatible", "openai-responses", "anthropic" or "google"',
    ],
    [
      '{ providers: { a: { api: "openai-compatible", baseUrl: "localhost:8080" } } }',
      'FILE: providers.a.baseUrl: Give an http or https URL, such as "http://127.0.0.1:8080/v1"',
    ],
    [
      '{ providers: { a: { api: "google", apiKey: "${NOT_SET}" } } }',
      'FILE: providers.a.apiKey: The environment variable NOT_SET is not set. Set it, or write $${NOT_SET} for the text itself',
    ],
    [
      '{\n  model: "a/b"\n  stateDir: "x" }',
      "FILE:3:3: This is not JSON5 (invalid character 's'). Look for a missing comma, quote or bracket",
    ],
    ['[]', 'FILE: Give an object, {...}, not a list'],
  ])('%s names the file, the key and the fix', async (text, line) => {
    expect(await problems(text)).toEqual(['UserError', line]);
  });

  it.each([
    [
      'providers.a.baseUrl',
      (baseUrl, headers) => ({ providers: { a: { api: 'openai-compatible', baseUrl, headers } } }),
    ],
    ['mcpServers.a.url', (url, headers) => ({ mcpServers: { a: { url, headers } } })],
    ['telemetry.otlpEndpoint', (otlpEndpoint, headers) => ({ telemetry: { otlpEndpoint, headers } })],
  ])('refuses a password in %s, and a header that cannot be sent, and quotes neither', async (key, config) => {
    expect(await problems(config('http://me:secret@a.test/', { key: 'sec\nret' }))).toEqual([
      'UserError',
      `FILE: ${key}: Take the user name and password out of it, and send them in "headers"`,
      `FILE: ${key.replace(/\w+$/, 'headers.key')}: Give one line of ASCII text`,
    ]);
  });

  it('drops the line break after a key, and refuses one inside it', async () => {
    const keyed = (apiKey) => ({ providers: { a: { api: 'anthropic', apiKey } } });
    expect((await load(keyed('dummy\r\n'))).config).toEqual(keyed('dummy'));
    expect(await problems(keyed('dum\nmy'))).toEqual([
      'UserError',
      'FILE: providers.a.apiKey: Give one line of ASCII text',
    ]);
  });

  it('has all its mistakes told at once', async () => {
    expect(await problems('{ modle: 1, provider: {}, stateDir: 3 }')).toEqual([
      'UserError',
      'FILE: stateDir: Give text in quotes, not 3',
      'FILE: modle: There is no such key. Did you mean "model"?',
      'FILE: provider: There is no such key. Did you mean "providers"?',
    ]);
  });

  it('is refused if it is named and absent, or is not text in the encoding that it claims', async () => {
    const file = join(scratch(), 'agent.json5');
    await expect(loadConfig(file)).rejects.toThrow(`${file}: There is no such file`);
    writeFileSync(file, '\uFEFF{}', 'utf16le');
    expect((await loadConfig(file)).config).toEqual({});
    writeFileSync(file, '{ systemPrompt: "café" }', 'latin1');
    await expect(loadConfig(file)).rejects.toThrow(`${file}: It is not valid UTF-8 text`);
  });
});

it('refuses a point that cannot be concurrent, by its place in the config', async () => {
  const said = await problems(
    '{ points: { before_prompt_build: { concurrent: true }, before_tool_call: { concurrent: true } } }',
  );
  expect(String(said)).toMatch(/points\.before_tool_call: It cannot be concurrent/);
  expect(String(said)).not.toContain('before_prompt_build');
});
