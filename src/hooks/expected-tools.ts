import { nearest, nearMiss } from '../errors/spelling.js';
import type { ToolSpec } from '../messages/tool.js';

export type Named = Pick<ToolSpec, 'name'>;

/** A tool that a guard is written for. */
export interface Expectation<Tool = ToolSpec> {
  /** As the guard's author wrote it. */
  readonly name: string;
  readonly fits: (toolName: string) => boolean;
  /** Called once, if a turn lacks the tool before any has had it. */
  readonly missing: (hint: string) => void;
  /** Called once, with the tools that fit in the first turn that has any. */
  readonly found?: (tools: readonly Tool[]) => void;
}

export const hint = (name: string, known: readonly string[]): string =>
  known.length > 0 ? `. Did you mean "${nearMiss(name, known) ?? nearest(name, known)}"?` : '';

/**
 * A guard for a tool that is not there guards nothing. This gives the function that checks for that in a turn's
 * tools. Those can differ from turn to turn, so what has once been found is not looked for again.
 */
export function expectTools<Tool extends Named>(
  expectations: readonly Expectation<Tool>[],
): (tools: readonly Tool[]) => void {
  const unmet = new Set(expectations);
  const told = new Set<Expectation<Tool>>();
  return (tools) => {
    if (tools.length === 0) return;
    for (const expectation of unmet) {
      const fitting = tools.filter(({ name }) => expectation.fits(name));
      if (fitting.length > 0) {
        unmet.delete(expectation);
        expectation.found?.(fitting);
      } else if (!told.has(expectation)) {
        told.add(expectation);
        const names = tools.map(({ name }) => name);
        expectation.missing(hint(expectation.name, names));
      }
    }
  };
}
