import { contest } from '../contest.js';
import { table, type Suite } from '../suite.js';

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
    const contenders = (bench.check ? [size / 10] : [size, size * 10]).map((given) => [job, given]);
    const [usual = NaN, tenfold = NaN] = (await contest(bench, 'growth', contenders)).map(
      ({ work = NaN }) => work / 1000,
    );
    rows.push([title, size, usual, tenfold, tenfold / usual]);
  }
  table('Growth', [['Job', 'Size', 'ms', 'ms at ten times the size', 'Ratio'], ...rows]);
};
