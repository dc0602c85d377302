import { withComposed } from '../text/composed.js';
import { doubtsAbout, type Doubt } from '../text/doubts.js';
import { partialOf } from '../text/partial.js';
import { shortestMatch, treeOf } from '../text/syntax.js';
import type { Pattern } from './search.js';
import { misspeltName } from './shipped-names.js';

export interface Given extends Pattern {
  /** As a user wrote it. A shipped pattern has none. */
  readonly given?: RegExp | string;
}

interface Use {
  readonly maxMatchLength: number;
  readonly streams: boolean;
}

/** What a pattern's author should know about it. */
export function review({ regExp, given }: Given, { maxMatchLength, streams }: Use): Doubt[] {
  if (given === undefined) return [];
  const forPath = (path: string): string => JSON.stringify(`(?:${path})`);
  const doubts = [...misspeltName(given), ...doubtsAbout(given, regExp, { forPath })];
  const tree = treeOf(regExp);
  const shortest = tree ? shortestMatch(tree) : 0;
  if (shortest > maxMatchLength) {
    doubts.push({
      message: `${String(regExp)} needs at least ${shortest} characters, so it would be missed. Raise maxMatchLength from ${maxMatchLength}`,
    });
  }
  const obstacle = streams && partialOf(regExp).obstacle;
  if (obstacle) {
    doubts.push({
      message: `${String(regExp)} has ${obstacle}, so every reply streams about ${maxMatchLength} characters late. Rewrite it, or lower maxMatchLength`,
      mayBeMeant: true,
    });
  }
  return doubts;
}

/** The patterns in the forms that a search needs. */
export const compile = (all: readonly Given[]): Pattern[] =>
  all.flatMap(({ regExp: written, confirm }) =>
    withComposed(new RegExp(written, `${written.flags}g`)).map((regExp) => {
      const { partial, lookback } = partialOf(regExp);
      return { regExp, partial, lookback, confirm };
    }),
  );
