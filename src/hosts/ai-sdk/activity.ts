import type { Agent } from '../../agent/create-agent.js';
import type { Hooks } from '../../hooks/create-hooks.js';
import { servicesOf } from './context.js';
import { turnsOn } from './turn.js';

/** What the guarded models and tools on one set of hooks are doing. */
export interface GuardActivity extends Pick<Agent, 'events$' | 'load'> {
  /** Ends the turns that only wait for a next step or a retry, and waits for the Void handlers. For a program's end. */
  flush(): Promise<void>;
}

/**
 * Stands in for an agent wherever a tap asks for one.
 *
 * @example
 * traceTo(tracer, { agent: guardActivity(hooks), hooks });
 */
export function guardActivity<Own>(hooks: Hooks<Own>): GuardActivity {
  const services = servicesOf(hooks);
  const turns = turnsOn(services);
  return {
    events$: services.events.stream,
    load: () => ({
      running: turns.size,
      queued: 0,
      sessions: new Set(Array.from(turns, ({ scope }) => scope.ctx.sessionKey)).size,
      voidHandlers: services.ongoing.voidHandlers,
    }),
    flush() {
      for (const turn of turns) turn.giveUp();
      return services.ongoing.drain();
    },
  };
}
