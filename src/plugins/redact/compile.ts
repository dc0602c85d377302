import { withComposed } from '../text/composed.js';
import { doubtsAbout } from '../text/doubts.js';
import { partialOf } from '../text/partial.js';
import { shortestMatch, treeOf } from '../text/syntax.js';
import type { Pattern } from './search.js';

export interface Given extends Pattern {
  /** As a user wrote it. A shipped pattern has none. */
  readonly given?: RegExp | string;
}

interface Use {
  readonly maxMatchLength: number;
  readonly streams: boolean;
}

function warningsAbout({ regExp, given }: Given, { maxMatchLength, streams }: Use): string[] {
  if (given === undefined) return [];
  const warnings = doubtsAbout(given, (path) => JSON.stringify(`(?:${path})`));
  const tree = treeOf(regExp);
  const shortest = tree ? shortestMatch(tree) : 0;
  if (shortest > maxMatchLength) {
    warnings.push(
      `${String(regExp)} needs at least ${shortest} characters, so it will be missed. Raise maxMatchLength from ${maxMatchLength}`,
    );
  }
  const obstacle = streams && partialOf(regExp).obstacle;
  if (obstacle) {
    warnings.push(
      `${String(regExp)} has ${obstacle}, so every reply streams about ${maxMatchLength} characters late. Rewrite it, or lower maxMatchLength`,
    );
  }
  return warnings;
}

/** The patterns in the forms that a search needs, and what their author should know about them. */
export function compile(all: readonly Given[], use: Use): { patterns: Pattern[]; warnings: string[] } {
  const patterns = all.flatMap(({ regExp: written, confirm }) =>
    withComposed(new RegExp(written, `${written.flags}g`)).map((regExp) => {
      const { partial, lookback } = partialOf(regExp);
      return { regExp, partial, lookback, confirm };
    }),
  );
  return { patterns, warnings: all.flatMap((one) => warningsAbout(one, use)) };
}
