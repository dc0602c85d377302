import { z } from 'zod';
import { fromLanguageModel } from '../../src/ai-sdk.js';
import { createAgent, createHooks } from '../../src/index.js';
import { recordingLogger } from '../support/logger.js';
import { SERVICES } from '../support/services.js';

export const EVERY_SERVICE = Object.keys(SERVICES);
export const PNG = { data: 'iVBORw0KGgo=', mimeType: 'image/png' };
export const NOW = { 'retry-after': '0' };

export const calling = (name = 'look', args: object | string = {}, more = {}) => ({
  toolCalls: [{ name, arguments: args }],
  ...more,
});

/** An agent on this model with one tool, `look`, and all that it did. */
export function agentOn(source, { plugins = [], result = 'rain', adapter = {}, ...options }: any = {}) {
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  for (const plugin of plugins) hooks.use(plugin);
  const ran = [];
  const look = { description: 'Looks', parameters: z.looseObject({}), execute: (args) => (ran.push(args), result) };
  const model = fromLanguageModel(source, { maxRetries: 0, ...adapter });
  const agent = createAgent({ hooks, model, systemPrompt: 'Be brief.', tools: { look }, ...options });
  const events = [];
  agent.events$.subscribe((event) => events.push(event));
  const of = (type) => events.filter((event) => event.type === type);
  const send = (content = 'hi', more = {}) => agent.send({ sessionKey: 's', content, ...more });
  /** The reply, or why there is none. */
  const reply = async (content?, more?) => {
    const { status, content: text, reason } = (await send(content, more)) as any;
    return status === 'replied' ? text : `${status}: ${reason}`;
  };
  return { agent, hooks, logger, ran, of, send, reply };
}

/** The same, against a service's strict mock. */
export async function talkTo(service: string, script, { id, mock: limits, ...options }: any = {}) {
  const mock = await SERVICES[service](script, limits);
  const sent = (at = -1) => JSON.stringify(mock.requests.at(at).body);
  return { ...mock, ...agentOn(mock.model(id), options), sent };
}

/** One session whose model is whichever mock `use` was last given. */
export function switching(options = {}) {
  const mocks = new Map();
  let current;
  const rig = agentOn(({ provider }) => mocks.get(provider)?.model(), options);
  rig.hooks.on('before_model_resolve', () => ({ providerOverride: current, modelOverride: 'm' }));
  return { ...rig, use: (name, mock) => void mocks.set((current = name), mock) };
}
