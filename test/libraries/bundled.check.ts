// Two adapters wrap their library's methods, which a bundler must neither drop nor rename.
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, it } from 'vitest';
import { root } from '../docs/support.js';
import { built, scratch, startNode } from '../support/process.js';
import { responsesMock } from '../support/responses-mock.js';

const PROGRAMS = {
  langchain: `
    import { ChatOpenAI } from '@langchain/openai';
    import { createAgent } from 'langchain';
    import { guardMiddleware } from 'turnstream/langchain';
    const model = new ChatOpenAI({ model: 'gpt-5', useResponsesApi: true });
    createAgent({ model, middleware: [guardMiddleware(hooks, { sessionKey: 's' })] })
      .invoke({ messages: 'I am ada@example.com' })
      .then(({ messages }) => console.log(messages[0].text, messages[1].text));`,
  'openai-agents': `
    import { Agent, run } from '@openai/agents';
    import { guardAgent } from 'turnstream/openai-agents';
    run(guardAgent(hooks, new Agent({ name: 'Support', model: 'gpt-5' }), { sessionKey: 's' }), 'I am ada@example.com')
      .then(({ history, finalOutput }) => console.log(history[0].content, finalOutput));`,
};

it.each(Object.entries(PROGRAMS))('guards %s in a minified bundle', async (entry, program) => {
  const outfile = join(scratch(), 'app.cjs');
  await build({
    stdin: { contents: `import { hooks } from './examples/hosts/policy.js'; ${program}`, resolveDir: root },
    alias: {
      turnstream: built('index'),
      'turnstream/plugins': built('plugins'),
      [`turnstream/${entry}`]: built(entry),
    },
    nodePaths: [join(root, 'test/libraries/node_modules')],
    ...{ bundle: true, minify: true, platform: 'node', tsconfigRaw: '{}', logLevel: 'error', outfile },
  });
  const mock = await responsesMock(['To 4111 1111 1111 1111.']);
  const env = `data:text/javascript,Object.assign(process.env, { OPENAI_BASE_URL: '${mock.baseUrl}', OPENAI_API_KEY: 'dummy' })`;
  const { ended } = startNode(['--import', './test/libraries/offline.js', '--import', env, outfile], { cwd: root });

  expect(await ended).toEqual({
    code: 0,
    stdout: expect.stringMatching(/^I am \[redacted email \w+\] To \[redacted\]\.\n$/),
    stderr: '',
  });
});
