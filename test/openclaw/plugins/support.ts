import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createAgent, createHooks, textOf } from '../../../src/index.js';
import { loadPlugins } from '../../../src/app/load-plugins.js';
import { scriptedModel, type ScriptStep } from '../../../src/testing/scripted-model.js';
import { recordingLogger } from '../../support/logger.js';
import { scratch } from '../../support/process.js';

export const TRUSTED = { hooks: { allowConversationAccess: true } };

interface Options {
  config?: object;
  /** The entry of the plugin `p`. */
  entry?: object;
  script?: ScriptStep[];
  tools?: any;
}

/** What the plugins of this test have put in `seen`. */
export function watch() {
  const seen: any[] = ((globalThis as any).seen = []);
  onTestFinished(() => void delete (globalThis as any).seen);
  return seen;
}

export const plugin = (body: string) => `export default (api) => { ${body} };`;

/** A started agent with these files' plugins. Text stands for the body of the one plugin `p`. */
export async function hosted(files: string | Record<string, string | object>, options: Options = {}) {
  const { entry, config, script = Array(20).fill('ok'), tools } = options;
  const seen = watch();
  const dir = scratch(typeof files === 'string' ? { 'p.js': plugin(files) } : files);
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  const given = { load: { paths: ['./p.js'] }, ...(entry && { entries: { p: entry } }), ...config };
  const plugins = await loadPlugins(hooks, given, { baseDir: dir });
  const model = scriptedModel(script);
  const delivered: string[] = [];
  const deliver = ({ content }: { content: string }) => void delivered.push(content);
  const agent = createAgent({ hooks, model, tools, deliver, provider: 'local', modelId: 'small' });
  onTestFinished(() => agent.close().then(() => plugins.close()));
  await plugins.start(agent);
  return {
    ...{ seen, dir, logger, hooks, plugins, model, agent, delivered },
    say: (content: string, more: object = {}) =>
      agent.send({ sessionKey: 'agent:main:main', content, commandAuthorized: true, ...more }),
    write: (name: string, text: string) => writeFileSync(join(dir, name), text),
    /** The last message of the model's latest request. */
    lastSent: () => textOf(model.requests.at(-1)!.messages.at(-1)!),
  };
}
