import { Agent, OpenAIProvider, run, tool } from '@openai/agents';
import { guardAgent, maskInput } from 'turnstream/openai-agents';
import { z } from 'zod';
import { hooks } from './policy.js';

const refund = tool({
  name: 'refund',
  description: 'Refunds an amount.',
  parameters: z.object({ cents: z.int() }),
  execute: ({ cents }) => `Paid ${cents} to 4111 1111 1111 1111`,
});
const agent = new Agent({ name: 'Support', model: 'gpt-5', tools: [refund] });

// Leave out `useResponses` for the Responses API.
const ctx = { sessionKey: 'ada', modelProvider: new OpenAIProvider({ useResponses: false }) };
const input = await maskInput(hooks, 'Refund my order. I am ada@example.com', ctx);
const result = await run(guardAgent(hooks, agent, ctx), input, { stream: true });
for await (const text of result.toTextStream()) process.stdout.write(text);
await result.completed;
