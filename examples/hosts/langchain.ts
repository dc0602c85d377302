import { createAgent, tool } from 'langchain';
import { guardMiddleware } from 'turnstream/langchain';
import { z } from 'zod';
import { hooks } from './policy.js';

const refund = tool(({ cents }) => `Paid ${cents} to 4111 1111 1111 1111`, {
  name: 'refund',
  description: 'Refunds an amount.',
  schema: z.object({ cents: z.int() }),
});
const agent = createAgent({ model: 'openai:gpt-5', tools: [refund], middleware: [guardMiddleware(hooks)] });

const messages = 'Refund my order. I am ada@example.com';
const config = { streamMode: 'messages', configurable: { thread_id: 'ada' } } as const;
for await (const [message] of await agent.stream({ messages }, config)) {
  if (message.type === 'ai') process.stdout.write(message.text);
}
