import { measure, table, type Suite } from '../suite.js';

type Figures = Record<string, number>;

export const dispatch: Suite = async (bench) => {
  const peers = bench.check ? [] : [...(bench.openclaw ? ['openclaw'] : []), 'hookable', 'tapable'];
  const ours = await measure<Figures>(bench, 'dispatch', 'turnstream', 10);
  const theirs: Figures[] = [];
  for (const peer of peers) theirs.push(await measure<Figures>(bench, 'dispatch', peer, 10, bench.openclaw ?? ''));

  const cases = Object.entries(ours);
  const speedUp = (peer: Figures): number =>
    Math.exp(cases.reduce((sum, [name, time]) => sum + Math.log((peer[name] ?? NaN) / time), 0) / cases.length);
  table('Microseconds per dispatch over ten handlers', [
    ['Point, handlers', 'turnstream', ...peers],
    ...cases.map(([name, time]) => [name, time, ...theirs.map((peer) => peer[name])]),
    ['Our speed over theirs, geometric mean', '', ...theirs.map(speedUp)],
  ]);
  if (!bench.check && !bench.openclaw)
    console.log('\nOpenClaw was not measured: docs/performance.md says how to add it.');
};
