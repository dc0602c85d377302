// npm run bench -- [suite...] [--openclaw FOLDER] [--check]
// With --check, only our side runs, at a tiny size, to show that the suites work.
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { buildForBench } from './build.js';
import type { Suite } from './suite.js';
import { age } from './suites/age.js';
import { backlog } from './suites/backlog.js';
import { cluster } from './suites/cluster.js';
import { context } from './suites/context.js';
import { crowd } from './suites/crowd.js';
import { dispatch } from './suites/dispatch.js';
import { folder } from './suites/folder.js';
import { growth } from './suites/growth.js';
import { guards } from './suites/guards.js';
import { hosts } from './suites/hosts.js';
import { http } from './suites/http.js';
import { mcp } from './suites/mcp.js';
import { pressure } from './suites/pressure.js';
import { provenance } from './suites/provenance.js';
import { start } from './suites/start.js';
import { turn } from './suites/turn.js';
import { webhooks } from './suites/webhooks.js';

const SUITES: Record<string, Suite> = {
  guards,
  provenance,
  context,
  http,
  crowd,
  dispatch,
  turn,
  webhooks,
  hosts,
  mcp,
  start,
  growth,
  backlog,
  pressure,
  age,
  folder,
  cluster,
};
/**
 * Some run only when they are named: they need PostgreSQL, or write 200,000 files.
 * A check of `age` or `folder` does without.
 */
const usual = (check: boolean): string[] =>
  Object.keys(SUITES).filter((name) => !['cluster', ...(check ? [] : ['age', 'folder'])].includes(name));

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { openclaw: { type: 'string' }, check: { type: 'boolean', default: false } },
});
const chosen = (positionals.length > 0 ? positionals : usual(values.check)).map((name) => {
  const suite = SUITES[name];
  if (!suite) throw new Error(`There is no suite "${name}". There are: ${Object.keys(SUITES).join(', ')}`);
  return suite;
});

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}`);
const bench = { dir: await buildForBench(), ...values };
for (const suite of chosen) await suite(bench);
