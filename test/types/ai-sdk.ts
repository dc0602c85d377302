// Checked by `npm run typecheck`: both versions of the AI SDK take what the guards give, with no cast.
import { anthropic } from '@ai-sdk/anthropic';
import * as six from 'ai';
import * as seven from 'ai-7';
import { createAgent, createHooks, modifyingPoint } from 'turnstream';
import { guardActivity, guardModel, guardTools, type GuardContext } from 'turnstream/ai-sdk';
import { metrics } from 'turnstream/taps';
import { scriptedModel } from 'turnstream/testing';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

const hooks = createHooks({
  points: {
    mine: modifyingPoint<{ a: string }, { a?: string }>({
      result: z.object({ a: z.string().optional() }),
      merge: (_, next) => next,
    }),
  },
});
declare const sixTools: six.ToolSet, sevenTools: seven.ToolSet;
const inputSchema = z.object({ cents: z.int() });
const ctx: GuardContext = { sessionKey: 'ada', locals: { plan: 'free' }, approve: () => 'deny' };

{
  const { dynamicTool, generateText, jsonSchema, streamText, tool, ToolLoopAgent, wrapLanguageModel } = six;
  const given = {
    refund: tool({ inputSchema, needsApproval: ({ cents }) => cents > 5000, execute: ({ cents }) => ({ cents }) }),
    track: tool({
      inputSchema: jsonSchema<{ id: string }>({ type: 'object' }),
      async *execute({ id }) {
        yield await Promise.resolve(id);
      },
    }),
  };
  const more = {
    any: dynamicTool({ inputSchema, execute: () => 1 }),
    client: tool({ inputSchema, outputSchema: z.string() }),
  };
  const model = guardModel(hooks, six.gateway('openai/gpt-5'), ctx);
  const tools = guardTools(hooks, given, ctx);
  expectTypeOf(tools).toEqualTypeOf(given);

  const { staticToolResults } = await generateText({ model, tools, prompt: '' });
  expectTypeOf(staticToolResults.map(({ output }) => output)).toEqualTypeOf<({ cents: number } | string)[]>();
  streamText({
    model: guardModel(hooks, anthropic('claude-sonnet-4-5'), ctx),
    tools: guardTools(hooks, more, ctx),
    prompt: '',
  });
  streamText({ model: guardModel(hooks, wrapLanguageModel({ model, middleware: [] }), ctx), prompt: '' });
  new ToolLoopAgent({ model, tools });
  const set: six.ToolSet = guardTools(hooks, sixTools, ctx);
  const any: six.LanguageModel = guardModel(
    hooks,
    {} as Extract<six.LanguageModel, { specificationVersion: 'v3' | 'v4' }>,
    ctx,
  );
  streamText({ model: any, tools: set, prompt: '' });
  createAgent({ model: scriptedModel([]), tools: { ...given, any: more.any } });
}

{
  const { dynamicTool, generateText, jsonSchema, streamText, tool, ToolLoopAgent, wrapLanguageModel } = seven;
  const given = {
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- version 7 still honours it
    refund: tool({ inputSchema, needsApproval: ({ cents }) => cents > 5000, execute: ({ cents }) => ({ cents }) }),
    track: tool({
      inputSchema: jsonSchema<{ id: string }>({ type: 'object' }),
      async *execute({ id }) {
        yield await Promise.resolve(id);
      },
    }),
  };
  const more = {
    any: dynamicTool({ inputSchema, execute: () => 1 }),
    client: tool({ inputSchema, outputSchema: z.string() }),
  };
  const model = guardModel(hooks, seven.gateway('openai/gpt-5'), ctx);
  const tools = guardTools(hooks, given, ctx);
  expectTypeOf(tools).toEqualTypeOf(given);

  const { staticToolResults } = await generateText({ model, tools, prompt: '' });
  expectTypeOf(staticToolResults.map(({ output }) => output)).toEqualTypeOf<({ cents: number } | string)[]>();
  streamText({
    model: guardModel(hooks, anthropic('claude-sonnet-4-5'), ctx),
    tools: guardTools(hooks, more, ctx),
    prompt: '',
  });
  streamText({ model: guardModel(hooks, wrapLanguageModel({ model, middleware: [] }), ctx), prompt: '' });
  new ToolLoopAgent({ model, tools });
  const set: seven.ToolSet = guardTools(hooks, sevenTools, ctx);
  const any: seven.LanguageModel = guardModel(
    hooks,
    {} as Extract<seven.LanguageModel, { specificationVersion: 'v3' | 'v4' }>,
    ctx,
  );
  streamText({ model: any, tools: set, prompt: '' });
  createAgent({ model: scriptedModel([]), tools: { ...given, any: more.any } });
}

metrics({ agent: guardActivity(hooks), hooks });

// @ts-expect-error a model's name
guardModel(hooks, 'openai/gpt-5', ctx);
// @ts-expect-error version 6 does not take a model of version 7, guarded or not
six.streamText({ model: guardModel(hooks, seven.gateway('openai/gpt-5'), ctx), prompt: '' });
// @ts-expect-error one of our own tools
guardTools(hooks, { refund: { description: '', parameters: inputSchema, execute: () => '' } }, ctx);
// @ts-expect-error a misspelt field
guardTools(hooks, {}, { sesionKey: 'ada' });
