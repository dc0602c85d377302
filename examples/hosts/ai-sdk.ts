import { openai } from '@ai-sdk/openai';
import { stepCountIs, streamText, tool } from 'ai';
import { guardModel, guardTools, maskInput } from 'turnstream/ai-sdk';
import { z } from 'zod';
import { hooks } from './policy.js';

const refund = tool({
  description: 'Refunds an amount.',
  inputSchema: z.object({ cents: z.int() }),
  execute: ({ cents }) => `Paid ${cents} to 4111 1111 1111 1111`,
});

const ctx = { sessionKey: 'ada' };
const { textStream } = streamText({
  model: guardModel(hooks, openai('gpt-5'), ctx),
  tools: guardTools(hooks, { refund }, ctx),
  stopWhen: stepCountIs(5),
  prompt: await maskInput(hooks, 'Refund my order. I am ada@example.com', ctx),
});
for await (const text of textStream) process.stdout.write(text);
