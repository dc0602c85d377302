import type { RecordedDecision, RecordedTurn } from './recording.js';
import { canonical } from '../models/json.js';
import type { Track } from './stand-ins.js';

export type Decided = Pick<RecordedDecision, 'outcome' | 'reason' | 'answer'>;

/** A plugin's decision that is new, gone or different. */
export interface DecisionChange extends Pick<RecordedDecision, 'hook' | 'pluginId' | 'toolCallId'> {
  readonly toolName?: string;
  /** Absent where the plugin decided nothing. */
  readonly before?: Decided;
  readonly after?: Decided;
}

/** Some servers use one call id again at each step. */
const placeOf = ({ hook, pluginId, toolCallId, step }: RecordedDecision): string =>
  canonical([hook, pluginId, toolCallId && [step, toolCallId]]);

const decidedIn = ({ outcome, reason, answer }: RecordedDecision): Decided => ({ outcome, reason, answer });

/** Takes the first item that fits out of the list. */
function take<Item>(items: Item[], fits: (item: Item) => boolean): Item | undefined {
  const at = items.findIndex(fits);
  return at < 0 ? undefined : items.splice(at, 1)[0];
}

/** Past a divergence the two runs are about different things, and their decisions say nothing of the plugins. */
function comparable({ diverged, played, forks }: Track, { decisions }: RecordedTurn): RecordedDecision[] {
  return decisions.filter(({ step, hook, outcome, toolCallId }) => {
    if (diverged === undefined || step < played) return true;
    if (step > played) return false;
    return !forks.has(toolCallId) || hook === 'before_tool_call' || outcome !== 'changed';
  });
}

/** Tool calls run together, so decisions are matched by where they were made, and not by their order. */
export function changesIn(track: Track, today: RecordedTurn): DecisionChange[] {
  const whole = (decision: RecordedDecision): string => placeOf(decision) + canonical(decidedIn(decision));
  const gone = comparable(track, track.recorded).map((decision) => ({ decision, key: whole(decision) }));
  const fresh = comparable(track, today).filter((decision) => {
    const wanted = whole(decision);
    return !take(gone, ({ key }) => key === wanted);
  });

  const change = (at: RecordedDecision, before?: RecordedDecision, after?: RecordedDecision): DecisionChange => {
    const { hook, pluginId, toolCallId, step } = at;
    const toolName = track.recorded.steps[step - 1]?.calls.find(({ id }) => id === toolCallId)?.name;
    return {
      hook,
      pluginId,
      ...(toolCallId !== undefined && { toolCallId, toolName }),
      ...(before && { before: decidedIn(before) }),
      ...(after && { after: decidedIn(after) }),
    };
  };
  const changed = fresh.map((after) =>
    change(after, take(gone, ({ decision }) => placeOf(decision) === placeOf(after))?.decision, after),
  );
  return [...changed, ...gone.map(({ decision }) => change(decision, decision))];
}
