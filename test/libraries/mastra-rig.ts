import { createOpenAI } from '@ai-sdk/openai';
import { Agent } from '@mastra/core/agent';
import { InMemoryStore } from '@mastra/core/storage';
import { createTool } from '@mastra/core/tools';
import { createHooks } from 'turnstream';
import { guardActivity, guardModel, guardProcessor, guardTools } from 'turnstream/ai-sdk';
import { expect, onTestFinished } from 'vitest';
import { z } from 'zod';
import { recordingLogger } from '../support/logger.js';
import { openAiMock } from '../support/openai-mock.js';

export const CARD = '4111 1111 1111 1111';
export const RAW = /4111 1111|kim@/;
export const THREAD = { memory: { thread: 't', resource: 'kim' } };
export const call = (name: string, given: object) => ({ toolCalls: [{ name, arguments: given }] });
export const addressIn = ({ messages }) => /\[redacted email \w+\]/.exec(JSON.stringify(messages))![0];

export async function rig(script: any[], plugins: any[], more = {}) {
  let at = 0;
  const mock = await openAiMock((body) => (typeof script[at++] === 'function' ? script[at - 1](body) : script[at - 1]));
  onTestFinished(() => expect(mock.refusals).toEqual([]));
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  for (const plugin of plugins) hooks.use(plugin);
  const [ran, outcomes, gate] = [[], [], []] as any[][];
  guardActivity(hooks).events$.subscribe((event) => event.type === 'turn_end' && outcomes.push(event.outcome));
  const ctx = { sessionKey: 's', ...more };
  const refund = createTool({
    id: 'refund',
    description: '',
    inputSchema: z.object({ cents: z.int(), to: z.string().optional() }),
    outputSchema: z.object({ said: z.string() }),
    execute: async (params) => (ran.push(params), { said: `Paid to ${CARD}` }),
  });
  const tools = () => guardTools(hooks, { refund }, ctx);
  const bare = () => createOpenAI({ baseURL: mock.baseUrl, apiKey: 'dummy' }).chat('gpt-4.1');
  const model = () => guardModel(hooks, bare(), ctx);
  const inputProcessors = [guardProcessor(hooks, ctx)];
  const agent = (id: string, given = {}) =>
    new Agent({ id, name: id, instructions: 'Help.', model: model(), tools: tools(), inputProcessors, ...given });
  const watchGate = () =>
    hooks.on('before_agent_run', ({ content }, { trusted }) => void gate.push([content, trusted]));
  const read = () => mock.requests.at(-1).body.messages.at(-1).content;
  const storage = new InMemoryStore();
  const stored = async () =>
    JSON.stringify([
      await (await storage.getStore('memory'))!.listMessages({ threadId: 't' }),
      await (await storage.getStore('workflows'))!.listWorkflowRuns(),
    ]);
  return { hooks, logger, ctx, ran, outcomes, gate, watchGate, tools, bare, model, agent, read, storage, stored };
}
