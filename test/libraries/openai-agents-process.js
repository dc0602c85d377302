// One request of an app, on the built package: it starts a run, or answers the one that `state.json` holds.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { Agent, OpenAIProvider, Runner, RunState, tool } from '@openai/agents';
import { z } from 'zod';

const [dist, baseURL] = process.argv.slice(2);
const load = (entry) => import(pathToFileURL(`${dist}/${entry}.js`));
const [{ createHooks }, { jsonlStore }, { redact, toolPolicy }, { guardAgent, requestsOf }] = await Promise.all(
  ['index', 'node', 'plugins', 'openai-agents'].map(load),
);

const hooks = createHooks();
hooks.use(redact({ restore: ['refund'], key: 'sixteen characters or more' }));
hooks.use(toolPolicy({ default: 'ask' }));
hooks.on('before_agent_run', ({ content }) => console.log(`gate: ${content}`));
const execute = ({ card }) => (console.log(`ran: ${card}`), 'Paid');
const refund = tool({ name: 'refund', description: '', parameters: z.object({ card: z.string() }), execute });
const agent = guardAgent(hooks, new Agent({ name: 'Billing', model: 'gpt-4o', tools: [refund] }), {
  sessionKey: 's',
  store: jsonlStore('sessions'),
});

let input = 'Refund me';
if (existsSync('state.json')) {
  input = await RunState.fromString(agent, readFileSync('state.json', 'utf8'));
  for (const one of input.getInterruptions()) input.approve(one);
}
const result = await new Runner({ modelProvider: new OpenAIProvider({ baseURL, apiKey: 'dummy' }) }).run(agent, input);
const { interruptions, state } = result;
if (interruptions.length === 0) console.log(`reply: ${result.finalOutput}`);
else {
  writeFileSync('state.json', state.toString());
  for (const { params } of interruptions.flatMap(requestsOf)) console.log(`asks: ${params.card}`);
}
