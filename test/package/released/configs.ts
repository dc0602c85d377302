import JSON5 from 'json5';
import { expect } from 'vitest';
import { scratch, startNode } from '../../support/process.js';
import { codeOf } from './checkout.js';
import { cli, lines } from './programs.js';

/** The files that the manual's configs name. */
export const PROJECT = {
  'handbook/returns.md': '# Returns\n\nUmbrellas can be returned within 30 days.\n',
  'hooks/greet/HOOK.md': lines('---', 'name: greet', "metadata: { openclaw: { events: ['command:new'] } }", '---'),
  'hooks/greet/handler.ts': codeOf('docs/directory-hooks.md:24'),
  'plugins/no-force-push.ts': codeOf('docs/plugins.md:13'),
  'workspace/AGENTS.md': 'Be brief.\n',
};

const NAMES_A_SERVER = /:\/\/|channels|mcpServers/;

/** `check` goes through the start of `serve`, and so calls a config's servers. `hooks list` only reads the config. */
export async function loads(text: string) {
  const variables = [...text.matchAll(/\$\{(\w+)/g)].map(([, name]) => [name, `a-dummy-value-for-${name}`]);
  const config = JSON5.parse(text);
  const [args, file] = NAMES_A_SERVER.test(text)
    ? [['hooks', 'list'], text]
    : [['check'], { ...config, gateway: { ...config.gateway, port: 0 } }];
  const cwd = scratch({ ...PROJECT, 'turnstream.json5': file });
  const { code, stdout, stderr } = await startNode([cli, ...args], { cwd, env: Object.fromEntries(variables) }).ended;
  expect(code, stdout + stderr).toBe(0);
}
