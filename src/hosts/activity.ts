import { shared } from '../async/shared.js';
import { guardActivity as activityOf, type GuardActivity } from '../guard/index.js';
import type { Hooks } from '../hooks/create-hooks.js';

/** By the hooks: the turns whose host may come with a next step, or may have given up. */
export const waitingOn = shared<object, Set<{ giveUp(): void }>>(() => new Set());

/**
 * That of `turnstream/guard`, whose `flush` also ends the turns of the AI SDK and Mastra that only wait for a next step
 * or a retry. Otherwise those end after 65 seconds, a wait that keeps no process alive.
 */
export function guardActivity<Own>(hooks: Hooks<Own>): GuardActivity {
  const activity = activityOf(hooks);
  const flush = (): Promise<void> => {
    for (const turn of waitingOn(hooks)) turn.giveUp();
    return activity.flush();
  };
  return { ...activity, flush };
}
