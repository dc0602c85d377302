import { Agent, run, tool } from '@openai/agents';
import { guardAgent } from 'turnstream/openai-agents';
import { z } from 'zod';
import { hooks } from './policy.js';

const refund = tool({
  name: 'refund',
  description: 'Refunds an amount.',
  parameters: z.object({ cents: z.int() }),
  execute: ({ cents }) => `Paid ${cents} to 4111 1111 1111 1111`,
});
const agent = new Agent({ name: 'Support', model: 'gpt-5', tools: [refund] });

const guarded = guardAgent(hooks, agent, { sessionKey: 'ada' });
const result = await run(guarded, 'Refund my order. I am ada@example.com', { stream: true });
for await (const text of result.toTextStream()) process.stdout.write(text);
await result.completed;
