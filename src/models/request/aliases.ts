import { digest } from '../digest.js';

const LONGEST = 64;

/** Gives each name a form that `repair` leaves alone, and no two the same. A name that is fine keeps itself. */
export function aliasesFor(names: readonly string[], repair: (name: string) => string): Map<string, string> {
  const isFine = (name: string): boolean => name.length <= LONGEST && repair(name) === name;
  const taken = new Set(names.filter(isFine));
  const aliases = new Map<string, string>();
  // Sorted, so that the order in which tools were registered changes nothing.
  for (const name of names.filter((other) => !isFine(other)).sort()) {
    const plain = repair(name);
    const alias =
      plain.length > LONGEST || taken.has(plain) ? `${plain.slice(0, LONGEST - 9)}_${digest(name).slice(8)}` : plain;
    taken.add(alias);
    aliases.set(name, alias);
  }
  return aliases;
}

export const reversed = (aliases: ReadonlyMap<string, string>): Map<string, string> =>
  new Map([...aliases].map(([name, alias]) => [alias, name]));
