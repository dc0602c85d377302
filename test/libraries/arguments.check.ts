// Arguments as models write them, whichever parser a library has put before the guards.
import { createOpenAI } from '@ai-sdk/openai';
import { ChatOpenAI } from '@langchain/openai';
import { Agent as MastraAgent } from '@mastra/core/agent';
import { createTool } from '@mastra/core/tools';
import * as agents from '@openai/agents';
import * as langchain from 'langchain';
import { createHooks } from 'turnstream';
import { guardModel, guardTools } from 'turnstream/ai-sdk';
import { guardMiddleware } from 'turnstream/langchain';
import { guardAgent } from 'turnstream/openai-agents';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { openAiMock } from '../support/openai-mock.js';

const [apiKey, name, description] = ['dummy', 'look', 'Looks.'];
const THIRD = String(1 / 3);
const ctx = () => ({ sessionKey: 's' });

const mastra = (guardsModel: boolean) => async (baseURL, id, inputSchema, execute) => {
  const [hooks, own, given] = [createHooks(), ctx(), createOpenAI({ baseURL, apiKey }).chat(id)];
  const tools = guardTools(hooks, { look: createTool({ id: name, description, inputSchema, execute }) }, own);
  const model = guardsModel ? guardModel(hooks, given, own) : given;
  await new MastraAgent({ id: 'a', name: 'a', instructions: '', model, tools }).generate('Look');
};

const langChain = (streaming: boolean) => async (baseURL, id, schema, execute) => {
  const model = new ChatOpenAI({ model: id, apiKey, streaming, configuration: { baseURL } });
  const tools = [langchain.tool(execute, { name, description, schema })];
  const agent = langchain.createAgent({ model, tools, middleware: [guardMiddleware(createHooks(), ctx())] });
  const input = { messages: [{ role: 'user', content: 'Look' }] };
  await (streaming ? Array.fromAsync(await agent.stream(input, { streamMode: 'messages' })) : agent.invoke(input));
};

async function openAiAgents(baseURL, model, parameters, execute) {
  const modelProvider = new agents.OpenAIProvider({ baseURL, apiKey, useResponses: false });
  const agent = new agents.Agent({
    name: 'a',
    model,
    tools: [agents.tool({ name, description, parameters, execute })],
  });
  const runner = new agents.Runner({ modelProvider, tracingDisabled: true });
  await runner.run(guardAgent(createHooks(), agent, ctx()), 'Look');
}

describe.each([
  ['Mastra', mastra(true), true],
  ['Mastra with no guardModel', mastra(false), false],
  ['LangChain', langChain(false), false],
  ['LangChain in a stream', langChain(true), true],
  ['OpenAI Agents', openAiAgents, true],
])('on %s', (_, run, seesText) => {
  async function ranWith(number: string, { model = 'gpt-4.1', schema = z.object({ id: z.number() }) as object } = {}) {
    const mock = await openAiMock([{ toolCalls: [{ name, arguments: `{"id": ${number}}` }] }, { text: ['Done'] }]);
    const ran: unknown[] = [];
    await run(mock.baseUrl, model, schema, async (params) => (ran.push(params.id), 'Seen'));
    expect(JSON.stringify(mock.requests.at(-1)).includes('cannot be read exactly')).toBe(ran.length === 0);
    return ran;
  }

  it.each(['zod', 'JSON Schema'])('a list that is written as a string is taken, by %s', async (kind) => {
    const schema = z.object({ id: z.array(z.number()) });
    expect(await ranWith('"[5]"', { schema: kind === 'zod' ? schema : { ...z.toJSONSchema(schema) } })).toEqual([[5]]);
  });

  it.each(['9007199254740993', '0.1234567890123456789012'])('no tool runs with %s', async (number) => {
    const schema = z.object({ id: z.coerce.string() });
    expect([await ranWith(number), await ranWith(number, { schema })]).toEqual([[], []]);
  });

  it('a long number is taken if its text shows it to be exact', async () => {
    expect(await ranWith(THIRD)).toEqual(seesText ? [1 / 3] : []);
    expect(await ranWith(THIRD, { model: 'gemini-3-pro' })).toEqual([]);
    expect(await ranWith(`"${THIRD}"`)).toEqual([1 / 3]);
  });
});
