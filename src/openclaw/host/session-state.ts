import type { HookContext } from '../../messages/context.js';
import type { PluginApi } from '../../hooks/plugin.js';

/** A session that is never reset never ends, so past this many the longest unused one is forgotten. */
export const MOST_SESSIONS = 10_000;

export function sessionState<State>(
  { id, on }: PluginApi,
  initial: () => State,
): (ctx: Pick<HookContext, 'sessionId' | 'sessionKey'>) => State {
  const states = new Map<string, State>();
  // It starts last, so that the plugin's own `session_end` handlers still find the state.
  on('session_end', ({ sessionId }) => states.delete(sessionId), { priority: Number.MIN_SAFE_INTEGER });

  return ({ sessionKey, sessionId = sessionKey }) => {
    if (sessionId === undefined) throw new TypeError(`${id} asked for a session's state outside any session`);
    const state = states.has(sessionId) ? (states.get(sessionId) as State) : initial();
    states.delete(sessionId);
    states.set(sessionId, state);
    if (states.size > MOST_SESSIONS) states.delete(states.keys().next().value as string);
    return state;
  };
}
