// What counts as a decision, in a recording and in its replay alike.
import type { Registry } from '../hooks/registry.js';
import { STATE, type Linked } from '../hooks/state/session-state.js';
import { alike, type DetailedTrace } from '../hooks/trace.js';
import type { HookContext } from '../messages/context.js';
import { digestOf } from '../messages/digest.js';
import { canonical, fieldsOf, listOf } from '../messages/json.js';
import { asStored } from '../sessions/conform.js';
import { SYSTEM_EVENTS } from '../sessions/system-events.js';
import type { RecordedDecision } from './recording.js';

/** Whether the handler had a say in the turn. A Void handler has none, even when it fails, and nor has a shadow. */
export const hasSay = (registry: Registry, { hook, shadow, forShow }: DetailedTrace): boolean =>
  !shadow && !forShow && registry.dispatcher(hook).rules.mode !== 'void';

/** Whether this is the `ctx` of a handler that is no shadow. A shadow has states of its own. */
export const isInForce = ({ states }: Registry, ctx: HookContext & Linked): boolean => ctx[STATE]?.states === states;

/** Of a message only what it says is a handler's doing; its timestamp differs on every run. */
function wordsOf(message: unknown): object {
  const { role, content, summary, details } = fieldsOf(message);
  return { role, content, summary, details };
}

function gistOf({ hook, answer, event }: DetailedTrace, renamed: (json: string) => string): unknown {
  const fields = fieldsOf(answer);
  if ('role' in fieldsOf(fields.message)) return { ...fields, message: wordsOf(fields.message) };
  if (hook !== 'before_model_call' || !fields.messages) return answer;
  // These are the whole history, again at each step.
  const before = listOf(fieldsOf(event).messages);
  const changed = listOf(fields.messages).filter((message, at) => !alike(message, before[at]));
  const digest = digestOf(renamed(canonical(changed.map(wordsOf))));
  return { ...fields, messages: { changed: changed.length, digest } };
}

/** `renamed` puts the recorded ids in the place of those that a replay has made anew. */
export function decisionIn(
  trace: DetailedTrace,
  step: number,
  renamed = (json: string): string => json,
): RecordedDecision | undefined {
  const { hook, pluginId, outcome, reason, toolCallId } = trace;
  // Waiting system events are a turn's input, and no plugin's policy.
  if (outcome === 'ok' || outcome === 'skipped' || outcome === 'aborted' || pluginId === SYSTEM_EVENTS)
    return undefined;
  return asStored({ step, hook, pluginId, outcome, reason, toolCallId, answer: gistOf(trace, renamed) });
}

/** The `pluginId` of a request that comes from a tool's own `needsApproval`. */
export const TOOL = 'tool';

/** Such a request is no handler's, so it has no trace. */
export const ownRequest = (pluginId: string, toolCallId: string, step: number): RecordedDecision | undefined =>
  pluginId === TOOL
    ? { step, hook: 'needsApproval', pluginId, outcome: 'changed', toolCallId, answer: { needsApproval: true } }
    : undefined;
