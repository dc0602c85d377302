// Who decided what in a run. It is a stored format, and the inspector's page reads it too.
import type { Trace } from '../../hooks/trace.js';

/** What one handler did, or as a shadow would have done. It holds no payload. */
export interface Act extends Pick<
  Trace,
  'hook' | 'pluginId' | 'outcome' | 'reason' | 'failedClosed' | 'asked' | 'shadow' | 'dispatch' | 'change' | 'agentId'
> {
  readonly toolName?: string;
  /** When it first did so, in milliseconds since 1970. */
  readonly at: number;
  /** How often, over all tries of the run. */
  readonly times: number;
}

/**
 * Which handlers vetoed, claimed, asked, changed or failed in a run, shadows included. It is stored with the run's
 * record, and for as long, even with the inspector off.
 *
 * It is written a quarter of a second after a handler decides, and no turn waits for that, so a crash may lose the last
 * of it. A run in which nothing was decided has none, and the inspector does not list it after a restart. Nor has a
 * turn that you start with `agent.send`, since that has no record.
 */
export interface Explanation {
  /** In order of time. */
  readonly acts: readonly Act[];
  /** How many more there were. It keeps 50, with repeats as one, and leaves out changes before vetoes. */
  readonly omitted: number;
}

export interface RunExplanation extends Explanation {
  readonly runId: string;
  /** The session that its turn ran in. */
  readonly sessionKey: string;
  /** The run with whose record it is kept: its own or, for a subagent that is no job, the one that it works for. */
  readonly keptWith: string;
}

export const MOST_ACTS = 50;

/** What a handler's part comes to, the weightiest first. A failure that counts as a veto is `vetoed`. */
export const EFFECTS = ['vetoed', 'claimed', 'asked', 'failed', 'changed'] as const;

export type Effect = (typeof EFFECTS)[number];

/** An act, a trace or a marble. */
export type Part = Omit<Act, 'at' | 'times'>;

export function effectOf({
  outcome,
  failedClosed,
  asked,
}: Pick<Part, 'outcome' | 'failedClosed' | 'asked'>): Effect | undefined {
  if (failedClosed) return 'vetoed';
  if (asked) return 'asked';
  return outcome === 'timed_out' ? 'failed' : EFFECTS.find((effect) => effect === outcome);
}

/** A failure that is passed over lets the event through, as saying nothing does. Two changes may differ. */
function verdictOf(part: Part): string | undefined {
  const effect = effectOf(part);
  if (effect === 'changed') return `changed ${part.change}`;
  return effect === 'failed' ? undefined : effect;
}

/**
 * Whether things would have gone otherwise, had this shadow been in force: it would have acted where nobody did the
 * same, or it would have let through what the enforced copy of its plugin acted on. `here` are those of its dispatch.
 */
function disagrees(part: Part, here: readonly Part[]): boolean {
  if (!part.shadow || part.outcome === 'skipped' || part.outcome === 'aborted') return false;
  const own = here.filter(({ pluginId }) => pluginId === part.pluginId);
  const verdicts = (among: readonly Part[], shadow?: true): string[] =>
    among.flatMap((other) => (other.shadow === shadow && verdictOf(other)) || []);

  const wouldHave = verdicts(own, true);
  const loosens = verdicts(own).some((verdict) => !wouldHave.includes(verdict));
  const verdict = verdictOf(part);
  if (loosens || !verdict) return loosens;
  if (verdicts(here).includes('vetoed')) return false;
  // Another plugin's change is no sign of the same change.
  return !verdicts(effectOf(part) === 'changed' ? own : here).includes(verdict);
}

/** Those of a run's parts that are a shadow's, and disagree with what happened. */
export function disagreeing(parts: readonly Part[]): Part[] {
  const dispatches = new Map<string, Part[]>();
  for (const part of parts) {
    const key = `${part.hook} ${part.dispatch}`;
    if (part.dispatch !== undefined) dispatches.set(key, [...(dispatches.get(key) ?? []), part]);
  }
  return [...dispatches.values()].flatMap((here) => here.filter((part) => disagrees(part, here)));
}

const sameness = (act: Act): string => JSON.stringify({ ...act, at: 0, times: 0 });

/** A shadow that did nothing is kept only where its enforced copy acted, so it tells of a disagreement. */
const lightness = (act: Act): number => EFFECTS.indexOf(effectOf(act) ?? 'asked');

/** A shadow and its enforced copy that agree. One without the other would read as a disagreement. */
const arePair = (a: Act, b: Act): boolean =>
  a.dispatch !== undefined && a.dispatch === b.dispatch && a.pluginId === b.pluginId && effectOf(a) === effectOf(b);

/** Both in one, with repeats counted. Past the limit the lightest go, and of those the earliest: a run's end is last. */
export function joined(earlier: Explanation | undefined, later: Explanation): Explanation {
  const distinct = new Map<string, Act>();
  for (const act of [...(earlier?.acts ?? []), ...later.acts]) {
    const key = sameness(act);
    const first = distinct.get(key);
    distinct.set(key, first ? { ...first, times: first.times + act.times } : act);
  }
  const acts = [...distinct.values()].sort((a, b) => a.at - b.at);
  const over = acts.toSorted((a, b) => lightness(a) - lightness(b) || b.at - a.at).slice(MOST_ACTS);
  const left = acts.filter((act) => over.some((other) => other === act || arePair(other, act)));
  return {
    acts: acts.filter((act) => !left.includes(act)),
    omitted: left.reduce((sum, { times }) => sum + times, (earlier?.omitted ?? 0) + later.omitted),
  };
}
