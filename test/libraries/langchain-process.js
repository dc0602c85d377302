// One run of an agent with checkpoints in PostgreSQL and guards' state in the working folder. A decision resumes it.
import { pathToFileURL } from 'node:url';
import { Command } from '@langchain/langgraph';
import { PostgresSaver } from '@langchain/langgraph-checkpoint-postgres';
import { ChatOpenAI } from '@langchain/openai';
import { createAgent, tool } from 'langchain';
import { z } from 'zod';

const [index, baseURL, database, decision] = process.argv.slice(2);
const load = (entry) => import(new URL(`${entry}.js`, pathToFileURL(index)));
const [{ createHooks }, { guardActivity, guardMiddleware }, { jsonlStore }, { redact, toolPolicy }] = await Promise.all(
  ['index', 'langchain', 'node', 'plugins'].map(load),
);

const hooks = createHooks();
hooks.use(redact({ key: 'a-dummy-key-that-both-processes-share' }));
hooks.use(toolPolicy({ default: 'ask' }));
const checkpointer = PostgresSaver.fromConnString(database);
await checkpointer.setup();
const refund = tool(({ cents, to }) => (console.log(`Paid ${cents} to ${to}`), `Paid ${to}`), {
  name: 'refund',
  schema: z.object({ cents: z.int(), to: z.string() }),
});
const agent = createAgent({
  model: new ChatOpenAI({ model: 'gpt-4o', apiKey: 'dummy', configuration: { baseURL } }),
  tools: [refund],
  checkpointer,
  middleware: [guardMiddleware(hooks, { store: jsonlStore('state') })],
});

const messages = [{ role: 'user', content: 'Refund ada@example.com' }];
const input = decision ? new Command({ resume: decision }) : { messages };
const state = await agent.invoke(input, { configurable: { thread_id: 's' } });
console.log(state.__interrupt__?.[0].value.requests[0].title ?? state.messages.at(-1).text);
await checkpointer.end();
await guardActivity(hooks).flush();
