import { contest } from '../contest.js';
import { table, type Suite } from '../suite.js';

type Figures = Record<string, number>;

export const dispatch: Suite = async (bench) => {
  const peers = bench.check ? [] : [...(bench.openclaw ? ['openclaw'] : []), 'hookable', 'tapable'];
  const contenders = ['turnstream', ...peers].map((name) => [name, 10, bench.openclaw ?? '']);
  const [ours = {}, ...theirs] = await contest(bench, 'dispatch', contenders);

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
