import { Observable, Subscription } from 'rxjs';
import type { Agent } from '../agent/create-agent.js';
import type { Hooks } from '../hooks/create-hooks.js';
import { onForget } from '../hooks/forgetting.js';
import { install } from '../hooks/plugin.js';
import { registryOf, type Registry } from '../hooks/registry.js';
import type { DetailedTrace } from '../hooks/trace.js';
import type { HookContext } from '../messages/context.js';
import type { RecordedTurn } from './recording.js';
import { TurnRecorder } from './turn-recorder.js';

/** Waiting system events are a turn's input, and no plugin's policy. */
const isInput = ({ pluginId }: DetailedTrace): boolean => pluginId === 'system-events';

/** A Void handler decides nothing, even when it fails. */
const decides = (registry: Registry, { hook }: DetailedTrace): boolean =>
  registry.dispatcher(hook).rules.mode !== 'void';

/**
 * Emits each turn that begins after the subscription, once it is over, with all that a replay needs. The text is raw.
 * It completes when the agent closes.
 *
 * @example
 * record(agent, hooks).subscribe(jsonlFile('today.jsonl'));
 */
export function record(agent: Pick<Agent, 'events$'>, hooks: Pick<Hooks, 'trace$'>): Observable<RecordedTurn> {
  const registry = registryOf(hooks);
  return new Observable((subscriber) => {
    const recorders = new Map<string | undefined, TurnRecorder>();
    const update = ({ runId }: Pick<HookContext, 'runId'>, change: (recorder: TurnRecorder) => unknown): undefined => {
      const recorder = recorders.get(runId);
      if (recorder) change(recorder);
      const turn = recorder?.finished;
      if (turn && recorders.delete(runId)) subscriber.next(turn);
    };

    // What no event tells. These handlers are synchronous, and answer nothing.
    const listening = new Subscription(
      install(registry, function recorder({ on }) {
        on('agent_turn_prepare', ({ messages }, ctx) => update(ctx, (recorder) => (recorder.history = messages)));
        on('before_compaction', ({ messages }, ctx) => update(ctx, (recorder) => (recorder.history ??= messages)));
        on('llm_input', (event, ctx) => update(ctx, (recorder) => recorder.prompted(event)));
        on('message_sent', ({ success }, ctx) =>
          update(ctx, (recorder) => success || (recorder.deliveryFailed = true)),
        );
        on('subagent_ended', ({ runId }, ctx) => update(ctx, (recorder) => recorder.children.delete(runId)));
      }),
    );
    // A turn that waits for its subagents would be written after its session was erased.
    listening.add(
      onForget(hooks, (sessionKeys) => {
        for (const [runId, { message }] of recorders)
          if (sessionKeys.includes(message.sessionKey)) recorders.delete(runId);
      }),
    );
    listening.add(
      registry.tracing.detailed.stream.subscribe((trace) => {
        if (!isInput(trace) && decides(registry, trace)) recorders.get(trace.runId)?.see(trace);
      }),
    );
    listening.add(
      agent.events$.subscribe({
        next(event) {
          if (event.type === 'turn_input')
            recorders.set(event.runId, new TurnRecorder(event.runId, event.message, event.agentId));
          update(event, (recorder) => recorder.hear(event));
        },
        complete: () => subscriber.complete(),
      }),
    );
    return listening;
  });
}
