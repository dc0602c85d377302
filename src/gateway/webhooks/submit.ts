import { LONGEST_DEADLINE_MS } from '../../async/wait.js';
import { HttpError } from '../../http/body.js';
import type { NewJob, Wake, WakeMode } from './intake.js';
import { BlankError, type Action } from './action.js';
import type { Agents } from './agents.js';
import { digest, type KeyOf } from './idempotency.js';
import { wordOf } from './payload.js';
import type { Settings } from './settings.js';
import { looksLikeInjection, wrapUntrusted } from './untrusted.js';

/** Where a request's actions came from. */
export interface Origin {
  /** The mapping's id, or the built-in route. */
  readonly hook: string;
  /** What a chat calls the mapping. */
  readonly mapping?: string;
  readonly source: 'Webhook' | 'Email';
  readonly headers: Headers;
  readonly keyOf?: KeyOf;
  /** A mapping has put words of the request into its wakes, and those may be a stranger's. */
  readonly quotes?: boolean;
  /** The sender waits for the run's end. */
  readonly waits?: boolean;
}

/** The body of a 200. */
export interface Receipt {
  ok: true;
  runId?: string;
  runIds?: string[];
  dispatched?: number;
  mode?: WakeMode;
  eventOutcome?: 'queued' | 'coalesced';
}

const TRACEPARENT = /^[\da-f]{2}-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}$/;

/** `provider/id`, or an id alone. */
function modelOf(name: string | undefined): { provider?: string; model?: string } {
  const slash = name?.indexOf('/') ?? -1;
  return name && slash > 0 ? { provider: name.slice(0, slash), model: name.slice(slash + 1) } : { model: name };
}

function jobOf(action: Action, index: number, origin: Origin, { intake, keys, logger }: Settings): NewJob {
  const text = wordOf(action.message);
  if (!text) throw new BlankError('message required');
  const deliver = action.deliver !== false;
  const channel = action.channel === 'last' ? undefined : wordOf(action.channel);
  if (deliver && channel && !intake.hasChannel(channel)) throw new HttpError(400, 'unknown channel');
  const { hook, mapping, source, headers } = origin;
  if (looksLikeInjection(text))
    logger.warn(`A message to the webhook "${hook}" tells the model to drop its instructions`);
  const name = wordOf(action.name) ?? 'Hook';
  const seconds = Math.floor(action.timeoutSeconds ?? 0);
  return {
    message: {
      sessionKey: action.sessionKey ?? keys.fallback(),
      content: action.allowUnsafeExternalContent ? text : wrapUntrusted(text, { name, source }),
      ...(action.trustedParts && { trustedParts: action.trustedParts }),
      trigger: 'webhook',
      ...(action.agentId !== undefined && { agentId: action.agentId }),
      channel,
      to: wordOf(action.to),
      accountId: wordOf(action.accountId),
      ...modelOf(wordOf(action.model)),
      metadata: { hook, name, ...(mapping && { mapping }), ...(action.thinking && { thinking: action.thinking }) },
      traceparent: TRACEPARENT.exec(headers.get('traceparent') ?? '')?.[0],
    },
    ...origin.keyOf?.(action, index),
    deliver,
    timeoutMs: seconds > 0 ? Math.min(seconds * 1000, LONGEST_DEADLINE_MS) : undefined,
    isolated: action.sessionMode === 'isolated',
    ...(origin.waits && { watch: 'end' }),
  };
}

function wakeOf(action: Action, index: number, { source, keyOf, quotes }: Origin, { main }: Agents): Wake {
  const text = wordOf(action.text);
  if (!text) throw new BlankError('text required');
  const { sessionKey, mode = action.wakeMode ?? 'now', agentId = main } = action;
  if (agentId !== main) throw new HttpError(400, 'a wake goes to a session, and cannot name an agent');
  if (sessionKey && mode !== 'now') throw new HttpError(400, 'a wake with a sessionKey needs mode "now"');
  const keys = keyOf?.(action, index);
  const label = { name: wordOf(action.name) ?? 'Hook', source, key: keys?.idempotencyKey };
  const fenced = quotes && !action.allowUnsafeExternalContent;
  return { text: fenced ? wrapUntrusted(text, label) : text, sessionKey, mode, ...keys };
}

const join = (earlier: Wake, wake: Wake): Wake => ({
  sessionKey: wake.sessionKey,
  mode: earlier.mode === 'now' ? 'now' : wake.mode,
  text: `${earlier.text}\n\n${wake.text}`,
  idempotencyKey: wake.idempotencyKey && digest(earlier.idempotencyKey, wake.idempotencyKey),
  earlierKey: wake.earlierKey && digest(earlier.earlierKey, wake.earlierKey),
});

/** A session holds few waiting texts, so a batch's are joined and none pushes another out. */
function joined(wakes: readonly Wake[]): Iterable<Wake> {
  const bySession = new Map<string | undefined, Wake>();
  for (const wake of wakes) {
    const earlier = bySession.get(wake.sessionKey);
    bySession.set(wake.sessionKey, earlier ? join(earlier, wake) : wake);
  }
  return bySession.values();
}

/** Checks every action, and only then hands any in. Undefined if there was nothing to do. */
export async function submit(
  actions: readonly (Action | null)[],
  origin: Origin,
  settings: Settings,
): Promise<Receipt | undefined> {
  const jobs: NewJob[] = [];
  const wakes: Wake[] = [];
  for (const [index, action] of actions.entries()) {
    if (action && action.agentId === undefined) settings.agents.checkUnnamed();
    if (action?.kind === 'wake') wakes.push(wakeOf(action, index, origin, settings.agents));
    else if (action) jobs.push(jobOf(action, index, origin, settings));
  }
  if (jobs.length + wakes.length === 0) return undefined;

  const receipt: Receipt = { ok: true };
  if (jobs.length > 0) {
    const runIds = (await settings.intake.accept(jobs)).map(({ runId }) => runId);
    receipt.runId = runIds[0];
    if (runIds.length > 1) Object.assign(receipt, { runIds, dispatched: runIds.length });
  }
  for (const wake of joined(wakes)) {
    receipt.mode = wake.mode;
    receipt.eventOutcome = await settings.intake.wake(wake);
  }
  return receipt;
}
