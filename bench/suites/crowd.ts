import { withModel } from '../http/model.js';
import type { Order } from '../http/reply.js';
import { measure, table, type Suite } from '../suite.js';
import { ALL, GUARDED, OURS } from './http.js';

const FULL = [
  // Whole replies at a model's pace: 100,000 chunks a second, so the delay is that of a backlog.
  { crowd: 2_000, chunks: 500, paceMs: 20 },
  // 4,000 chunks a second, which the provider alone can read as they come.
  { crowd: 2_000, chunks: 10, paceMs: 500 },
] satisfies Order[];
const CHECK = [{ crowd: 20, chunks: 5, paceMs: 10 }] satisfies Order[];

export const crowd: Suite = (bench) =>
  withModel(bench, async (port) => {
    for (const order of bench.check ? CHECK : FULL) {
      const rows = [];
      for (const name of bench.check ? OURS : ALL) {
        rows.push([name, ...(await measure<number[]>(bench, 'crowd', name, port, JSON.stringify(order)))]);
      }
      table(
        `${order.crowd} replies at once, each of ${order.chunks} chunks, one every ${order.paceMs} ms. ${GUARDED}`,
        [['Contender', 'ms from written to shown, median', 'p99', 'KB of heap per open reply'], ...rows],
      );
    }
  });
