import { existsSync } from 'node:fs';
import { contest } from '../contest.js';
import { withModel } from '../http/model.js';
import type { Felt } from '../http/watch.js';
import { loader, measure, table, type Suite } from '../suite.js';

/** These, or their clients for OpenAI, need a newer Node than we do. */
const NEWER = ['LangChain', 'OpenAI Agents', 'Mastra'];
const hasNewer =
  process.versions.node.localeCompare('22.13', 'en', { numeric: true }) >= 0 &&
  existsSync(new URL('node_modules', loader));

export const hosts: Suite = (bench) =>
  withModel(bench, async (port) => {
    const rows: (string | number)[][] = [];
    for (const host of ['AI SDK', ...(hasNewer ? NEWER : [])]) {
      const sides = ['plain', 'guarded'].map((side) => [host, side, 'cpu', port, loader]);
      const times = await contest(bench, 'hosts', sides, { heats: 5, warmMs: 10_000, batches: 30 });
      const [plain = NaN, guarded = NaN] = times.map(({ reply = NaN }) => reply / 1000);
      const { medianHeld, mostHeld } = await measure<Felt>(bench, 'hosts', host, 'guarded', 'held', port, loader);
      rows.push([host, plain, guarded, guarded / plain, medianHeld, mostHeld]);
    }
    table('A reply of 500 chunks on each host, and under redact, tool-policy, budget and audit', [
      ['Host', 'ms of CPU', 'With guards', 'Ratio', 'Characters held back, median', 'Most'],
      ...rows,
    ]);
    if (!hasNewer)
      console.log(`\nNot measured: ${NEWER.join(', ')}. They need Node 22.13, and npm ci --prefix test/libraries.`);
  });
