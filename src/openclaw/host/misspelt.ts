// OpenClaw's plugins and hooks carry keys and events that we lack, so only what looks like a slip for ours is refused.
import { nearest, nearMiss } from '../../errors/spelling.js';
import { catalog } from '../../hooks/catalog.js';
import { isGuardPoint, type Rules } from '../../hooks/point.js';
import { INTERNAL_EVENT_KEYS, WITHOUT_COUNTERPART } from './internal-keys.js';

/** The keys of `given` that are slips for a known key that it lacks, each with that key. */
export function misspeltKeys(given: unknown, known: readonly string[]): [typed: string, meant: string][] {
  const keys = Object.keys(given ?? {});
  const absent = known.filter((key) => !keys.includes(key));
  return keys.flatMap((key) => {
    const meant = !known.includes(key) && nearMiss(key, absent);
    return meant ? [[key, meant]] : [];
  });
}

/** The same as one sentence for each, or undefined if there are none. */
export const misspelling = (given: unknown, known: readonly string[]): string | undefined =>
  misspeltKeys(given, known)
    .map(([typed, meant]) => `There is no key "${typed}". Did you mean "${meant}"?`)
    .join(' ') || undefined;

/** OpenClaw's points for subsystems that do not exist here. */
const FOREIGN = /^(skill_|cron_|http_|before_install$|reply_dispatch$|resolve_exec_env$|channel_pairing_requested$)/;

const wordsOf = (name: string): string[] =>
  name.split(/[^a-zA-Z]+|(?<=[a-z])(?=[A-Z])/).map((word) => word.toLowerCase());

const GUARD_WORDS = new Set(
  Object.entries<Rules>(catalog).flatMap(([name, rules]) => (isGuardPoint(rules) ? name.split('_') : [])),
);

export interface UnknownHook {
  readonly hint: string;
  /** The name that it seems to be a slip for. Undefined for one that may well be meant as it is. */
  readonly meant?: string;
}

/** What to make of a hook's name that is none of `known`. One that reads like a guard's, as `pre_tool_use`, is a slip. */
export function unknownHook(name: string, known: readonly string[]): UnknownHook {
  if (FOREIGN.test(name) || WITHOUT_COUNTERPART.includes(name))
    return { hint: 'It belongs to a part of OpenClaw that is not here' };
  if (INTERNAL_EVENT_KEYS.includes(name)) return { hint: 'It is an event, which registerHook listens to' };
  const slipFor = nearMiss(name, known);
  const meant = slipFor ?? known.find((whole) => whole.startsWith(`${name}_`)) ?? nearest(name, known);
  const hint = `Did you mean "${meant}"?`;
  return slipFor || wordsOf(name).some((word) => GUARD_WORDS.has(word)) ? { hint, meant } : { hint };
}
