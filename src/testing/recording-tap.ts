import { Observable, Subscription } from 'rxjs';
import type { Agent } from '../agent/create-agent.js';
import type { HookContext } from '../hooks/context.js';
import type { Hooks } from '../hooks/create-hooks.js';
import { engineOf, type Engine } from '../hooks/engine.js';
import { install } from '../hooks/plugin.js';
import type { DetailedTrace } from '../hooks/trace.js';
import { Take } from './recording-take.js';
import type { RecordedTurn } from './recording.js';

/** Waiting system events are a turn's input, and no plugin's policy. */
const isInput = ({ pluginId }: DetailedTrace): boolean => pluginId === 'system-events';

/** A Void handler decides nothing, even when it fails. */
const decides = (engine: Engine, { hook }: DetailedTrace): boolean => engine.station(hook).rules.mode !== 'void';

/**
 * Emits each turn that begins after the subscription, once it is over, with all that a replay needs. The text is raw.
 * It completes when the agent closes.
 *
 * @example
 * record(agent, hooks).subscribe(jsonlFile('today.jsonl'));
 */
export function record(agent: Pick<Agent, 'events$'>, hooks: Pick<Hooks, 'trace$'>): Observable<RecordedTurn> {
  const engine = engineOf(hooks);
  return new Observable((subscriber) => {
    const takes = new Map<string | undefined, Take>();
    const update = ({ runId }: Pick<HookContext, 'runId'>, change: (take: Take) => unknown): undefined => {
      const take = takes.get(runId);
      if (take) change(take);
      const turn = take?.finished;
      if (turn && takes.delete(runId)) subscriber.next(turn);
    };

    // What no event tells. These handlers are synchronous, and answer nothing.
    const listening = new Subscription(
      install(engine, function recorder({ on }) {
        on('agent_turn_prepare', ({ messages }, ctx) => update(ctx, (take) => (take.history = messages)));
        on('before_compaction', ({ messages }, ctx) => update(ctx, (take) => (take.history ??= messages)));
        on('llm_input', (event, ctx) => update(ctx, (take) => take.prompted(event)));
        on('message_sent', ({ success }, ctx) => update(ctx, (take) => success || (take.deliveryFailed = true)));
        on('subagent_ended', (_event, ctx) => update(ctx, (take) => take.children--));
      }),
    );
    listening.add(
      engine.tracing.detailed.stream.subscribe((trace) => {
        if (!isInput(trace) && decides(engine, trace)) takes.get(trace.runId)?.see(trace);
      }),
    );
    listening.add(
      agent.events$.subscribe({
        next(event) {
          if (event.type === 'turn_input') takes.set(event.runId, new Take(event.runId, event.message));
          update(event, (take) => take.hear(event));
        },
        complete: () => subscriber.complete(),
      }),
    );
    return listening;
  });
}
