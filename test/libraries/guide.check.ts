// The programs of the guide and the README do what they say.
import { expect, it } from 'vitest';
import { read, root, samplesIn } from '../docs/support.js';
import { openAiMock } from '../support/openai-mock.js';
import { startNode } from '../support/process.js';
import { responsesMock } from '../support/responses-mock.js';

const FOLDER = 'examples/hosts';
const refund = (cents: number) => ({ toolCalls: [{ name: 'refund', arguments: { cents } }] });
const shownIn = (page: string) => samplesIn(page, 'ts').map(({ code }) => code);

function run(example: string, baseUrl: string) {
  // After the first, which clears the environment.
  const env = `data:text/javascript,Object.assign(process.env, { OPENAI_BASE_URL: '${baseUrl}', OPENAI_API_KEY: 'dummy' })`;
  const imports = ['tsx', './test/libraries/beside.js', env].flatMap((one) => ['--import', one]);
  return startNode([...imports, example], { cwd: root }).ended;
}

it.each([
  ['ai-sdk', responsesMock],
  ['langchain', responsesMock],
  ['openai-agents', responsesMock],
  ['mastra', openAiMock],
])('the guide’s program for %s', async (name, serve: any) => {
  const example = `${FOLDER}/${name}.ts`;
  expect(shownIn('docs/guard-an-agent.md')).toEqual(
    expect.arrayContaining([read('examples/hosts/policy.ts'), read(example)]),
  );
  const mock = await serve([refund(9000), refund(5000), { text: ['To 4111 1111 ', '1111 1111.'] }]);

  expect(await run(example, mock.baseUrl)).toEqual({ code: 0, stdout: 'To [redacted].', stderr: '' });
  const last = JSON.stringify(name === 'ai-sdk' ? mock.read(2) : mock.requests[2].body);
  expect(last).toMatch(/I am \[redacted email \w+\]/);
  expect([last.match(/Paid \d+/g), last]).toEqual([['Paid 5000'], expect.stringMatching(/Paid [^"]*\[redacted/)]);
});

it('the README’s first program holds one limit across two hosts', async () => {
  const example = 'examples/hosts/two-hosts.ts';
  expect(shownIn('README.md')[0]).toBe(read(example));
  const mock = await responsesMock([refund(3000), 'To 4111 1111 1111 1111.', refund(3000), 'I may not.']);

  expect(await run(example, mock.baseUrl)).toEqual({ code: 0, stdout: 'To [redacted].\nI may not.\n', stderr: '' });
  expect([1, 3].map((at) => /Paid 3000 to \[redacted/.test(JSON.stringify(mock.requests[at].body)))).toEqual([
    true,
    false,
  ]);
});
