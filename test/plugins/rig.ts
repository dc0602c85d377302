import { createAgent, createHooks } from '../../src/index.js';
import { scriptedModel } from '../../src/testing/index.js';
import { z } from 'zod';
import { recordingLogger } from '../support/logger.js';

/** An agent with these plugins and one tool, `bash`, and all that it did. */
export function rig(plugins, script, { output = 'done', ...options }: any = {}) {
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  for (const plugin of plugins) hooks.use(plugin);
  const model = scriptedModel(script);
  const ran = [];
  const delivered = [];
  const shown = [];
  const agent = createAgent({
    hooks,
    model,
    tools: {
      bash: {
        description: 'Runs a command',
        parameters: z.object({ command: z.string(), shell: z.string().default('sh') }),
        execute: ({ command }) => (ran.push(command), output),
      },
    },
    deliver: ({ content }) => void delivered.push(content),
    ...options,
  });
  agent.events$.subscribe((event) => event.type === 'reply_delta' && shown.push(event.text));
  const send = (content = 'Hello', sessionKey = 's', more = {}) => agent.send({ sessionKey, content, ...more });
  return { agent, hooks, model, logger, ran, delivered, shown, send };
}

export const bash = (...commands) => ({
  toolCalls: commands.map((command) => ({ name: 'bash', arguments: { command } })),
});
