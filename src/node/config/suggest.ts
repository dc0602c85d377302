import { nearest } from '../../hooks/names.js';

/** The known name that was probably meant, or all of them if none is close. */
export function suggest(name: string, known: readonly string[]): string {
  // A name is close if it is no farther off than the typed one's own first half.
  const half = name.slice(0, Math.ceil(name.length / 2));
  const near = nearest(name, [...known, half]) ?? half;
  return known.includes(near) ? `Did you mean "${near}"?` : `Use one of: ${known.join(', ')}.`;
}
