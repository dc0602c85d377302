import { measure, table, type Suite } from '../suite.js';

const JOBS = [
  ['handlers', 'One dispatch, by handlers', 10],
  ['history', 'One turn on a JSONL transcript, by its messages', 1_000],
  ['redactor', 'One reply under the redactor, by characters', 100_000],
  ['sessions', 'A turn in each session at once, by sessions', 1_000],
  ['queue', 'Draining one session, by queued turns', 1_000],
] as const;

export const growth: Suite = async (bench) => {
  const rows = [];
  for (const [job, title, size] of JOBS) {
    const usual = await measure(bench, 'growth', job, bench.check ? size / 10 : size);
    const tenfold = bench.check ? NaN : await measure(bench, 'growth', job, size * 10);
    rows.push([title, size, usual, tenfold, tenfold / usual]);
  }
  table('Growth', [['Job', 'Size', 'ms', 'ms at ten times the size', 'Ratio'], ...rows]);
};
