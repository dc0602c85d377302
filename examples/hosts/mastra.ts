import { openai } from '@ai-sdk/openai';
import { Agent } from '@mastra/core/agent';
import { createTool } from '@mastra/core/tools';
import { guardModel, guardProcessor, guardTools, maskInput } from 'turnstream/ai-sdk';
import { z } from 'zod';
import { hooks } from './policy.js';

const refund = createTool({
  id: 'refund',
  description: 'Pays money back',
  inputSchema: z.object({ cents: z.int() }),
  execute: ({ cents }) => Promise.resolve(`Paid ${cents} cents to ada@example.com`),
});

const ctx = { sessionKey: 'ada' };
const agent = new Agent({
  id: 'support',
  name: 'Support',
  instructions: 'Be brief.',
  model: guardModel(hooks, openai.chat('gpt-5'), ctx),
  tools: guardTools(hooks, { refund }, ctx),
  inputProcessors: [guardProcessor(hooks, ctx)],
});

const input = await maskInput(hooks, 'Refund my order. I am ada@example.com', ctx);
const { textStream } = await agent.stream(input);
for await (const text of textStream) process.stdout.write(text);
