import { registryOf } from '../hooks/registry.js';
import { checkOptions } from '../messages/options.js';
import { rehearse } from '../hooks/rehearsal.js';
import { changesIn } from './changes.js';
import { onRecordedClock } from './clock.js';
import { replayOptions, type ReplayOptions } from './options.js';
import { familyOf, planOf } from './plan.js';
import { Player } from './player.js';
import type { Recording } from './recording.js';
import type { ChangedTurn, ReplayReport } from './report.js';

function countByPlugin(changed: readonly ChangedTurn[]): ReplayReport['byPlugin'] {
  const counts = new Map<string, number>();
  for (const { pluginId } of changed.flatMap(({ decisions }) => decisions))
    counts.set(pluginId, (counts.get(pluginId) ?? 0) + 1);
  return Object.fromEntries([...counts].sort(([, a], [, b]) => b - a));
}

/**
 * Runs recorded turns against today's plugins, on the recorded clock, and says what changed. No model is called, no
 * tool runs, and nothing is delivered or stored.
 *
 * - Each turn starts from its recorded history. Turns and calls overlap as they did, and handlers start and answer in
 *   the recorded order, unless one takes over a second longer today. What a handler does between two of its own
 *   `await`s has no recorded place.
 * - `Date` and `performance.now()` give the recorded time, to the replay's code only. It moves as a handler starts or
 *   an answer arrives. Timers are real.
 * - `sessionState`, `earlierCalls` and grants start as recorded, and today's plugins carry them on. After a turn that
 *   was skipped or diverged, its recorded changes are applied.
 * - `budget` and limits `per: 'sender'` use the totals that they read then, and a new count starts from zero.
 * - A tool's own `needsApproval` counts as the plugin `tool`, if the tool is a plugin's or is given in `tools`.
 * - `agent.compact()` and `agent.reset()` are not turns. Their effects are in the next turn's history, and their
 *   decisions are not checked.
 *
 * @example
 * const { passed } = await replay(parseRecording(text), { hooks });
 */
export async function replay({ turns, torn = [] }: Recording, options: ReplayOptions): Promise<ReplayReport> {
  checkOptions('replay', replayOptions, options);
  if (turns.length === 0) throw new Error('The recording holds no turn');
  const player = new Player(options);
  const plan = planOf(turns, registryOf(options.hooks), player.conductor);
  await onRecordedClock(() => rehearse(player, () => player.play(plan.roots)));

  const tracks = plan.roots.flatMap(familyOf);
  const played = tracks.filter(({ outcome }) => outcome);
  const changed = played.flatMap((track) => changesIn(track, options) ?? []);
  const unreached = tracks
    .filter(({ outcome }) => !outcome)
    .map(({ recorded: { runId } }) => ({ runId, reason: 'the turn that led to it now goes another way' }));
  const skipped = [...plan.skipped, ...unreached];
  const whole = options.allowSkipped === true || skipped.length + torn.length === 0;
  return {
    passed: played.length > 0 && changed.length === 0 && whole,
    replayed: played.length,
    changed,
    byPlugin: countByPlugin(changed),
    skipped,
    torn,
  };
}
