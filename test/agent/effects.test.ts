// The three effects, with no agent, turn or transcript.
import { firstValueFrom, of } from 'rxjs';
import { createHooks, textOf } from 'turnstream';
import { scriptedModel } from 'turnstream/testing';
import { expect, it } from 'vitest';
import { ModelCalls } from '../../src/guard/model/model-calls.js';
import { Outbox } from '../../src/guard/outbound/outbox.js';
import { Scope } from '../../src/guard/turn/scope.js';
import { servicesFor } from '../../src/guard/turn/services.js';
import { runTool } from '../../src/guard/tools/run-tool.js';
import { registryOf } from '../../src/hooks/registry.js';
import { tool } from './rig.js';

function standalone() {
  const hooks = createHooks();
  const ctx = { agentId: 'a', sessionKey: 's', sessionId: 'i', runId: 'r', trigger: 'user', lineage: [] };
  return { hooks, scope: Scope.standalone(servicesFor(registryOf(hooks)), ctx) };
}

it('runs a tool behind its guards', async () => {
  const { hooks, scope } = standalone();
  hooks.on('before_tool_call', () => ({ params: { city: 'Oslo' } }));
  const call = { type: 'toolCall', id: 'c', name: 'weather', arguments: {} } as const;
  const request = {
    call,
    tools: new Map([['weather', tool(({ city }) => `Rain in ${city}`)]]),
    seekApprovals: () => of(undefined),
  };
  expect(textOf(await firstValueFrom(runTool(scope, request)))).toBe('Rain in Oslo');
});

it('calls a model, and sends its text through the outbound hooks', async () => {
  const { hooks, scope } = standalone();
  hooks.on('message_sending', ({ content }) => ({ content: `${content}!` }));
  const delivered: string[] = [];
  const outbox = new Outbox(({ content }) => delivered.push(content));
  const calls = new ModelCalls(scriptedModel([{ text: 'Hi', usage: { output: 2 } }]));
  const request = { provider: 'p', model: 'm', systemPrompt: '', messages: [], tools: [] };

  const { message } = await firstValueFrom(calls.ask(scope, { request, purpose: 'turn' }));
  const payload = { text: textOf(message) };
  await firstValueFrom(outbox.send(scope, { payload, kind: 'final', destination: { to: 'ada' } }));

  expect(delivered).toEqual(['Hi!']);
  expect(calls.usage?.total).toBe(2);
});
