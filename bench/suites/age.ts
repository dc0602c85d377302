import { withDatabase } from '../database.js';
import { inScratch } from '../server.js';
import { measure, table, type Bench, type Suite } from '../suite.js';
import type { Age } from '../work/age.js';
import type { Remembering } from '../work/remembering.js';

/** The photos that each session has compacted, the sessions, and a photo's bytes. */
const CASES = [
  [40, 1, 1_000_000],
  [400, 1, 1_000_000],
  [0, 8, 100_000],
  [0, 16, 100_000],
] as const;

type Rows = (string | number)[][];

async function withPhotos(bench: Bench, store: string, where: string): Promise<Rows> {
  const rows = [];
  for (const [past, sessions, bytes] of CASES) {
    const size = bench.check ? 100 : bytes;
    const { coldMs, turnMs, heldMb } = await measure<Age>(bench, 'age', where, past, sessions, size);
    rows.push([store, sessions, size / 1e6, past, coldMs, turnMs, heldMb]);
  }
  return rows;
}

async function remembering(bench: Bench, store: string, where: string): Promise<Rows> {
  const ages = bench.check ? [2, 20] : [100, 1000];
  const { coldMs, turnMs } = await measure<Remembering>(bench, 'remembering', where, ...ages);
  const row = (turn: string, [young = NaN, old = NaN]: readonly number[]): Rows[number] => [
    store,
    turn,
    young,
    old,
    old / young,
  ];
  return [row('first', coldMs), row('later', turnMs)];
}

async function onEachStore(bench: Bench, rowsFor: typeof withPhotos): Promise<Rows> {
  const rows = await inScratch((dir) => rowsFor(bench, 'JSONL', dir));
  return bench.check ? rows : [...rows, ...(await withDatabase((url) => rowsFor(bench, 'PostgreSQL', url)))];
}

/** A first turn is that of a store which has just been opened. Ten times the compacted past should cost the same. */
export const age: Suite = async (bench) => {
  table('Sessions with 34 live photos each', [
    ['Store', 'Sessions', 'MB per photo', 'Compacted photos', 'ms, first turn', 'ms, later turn', 'MB held'],
    ...(await onEachStore(bench, withPhotos)),
  ]);
  table('Remembering on', [
    ['Store', 'Turn', 'ms after 100 turns', 'ms after 1,000', 'Ratio'],
    ...(await onEachStore(bench, remembering)),
  ]);
};
