import { median } from '../timing.js';
import type { Vitals } from './plugin.js';

/** What bounded caches take is not a leak, so the first turns of a process are not judged. */
const WARM_UP_TURNS = 10_000;
const LEAST_SAMPLES = 4;
const MOST_GROWTH = { heapMb: 1, rssMb: 32, files: 32 };

/** Taken at rest, after this many turns of one process. */
export interface Sample extends Vitals {
  readonly turns: number;
}

/** The medians of the later half of the samples, less those of the earlier. Undefined if the run was too short to tell. */
export function growthOf(samples: readonly Sample[]): Vitals | undefined {
  const warm = samples.filter(({ turns }) => turns >= WARM_UP_TURNS);
  if (warm.length < LEAST_SAMPLES) return undefined;
  const half = warm.length >> 1;
  const of = (figure: keyof Vitals): number => {
    const values = warm.map((sample) => sample[figure]);
    return median(values.slice(-half)) - median(values.slice(0, half));
  };
  return { heapMb: of('heapMb'), codeMb: of('codeMb'), rssMb: of('rssMb'), files: of('files') };
}

export const leaksIn = (growth: Vitals): string[] =>
  (['heapMb', 'rssMb', 'files'] as const)
    .filter((figure) => growth[figure] > MOST_GROWTH[figure])
    .map((figure) => `${figure} grew by ${growth[figure].toFixed(1)}, and may by ${MOST_GROWTH[figure]}`);
