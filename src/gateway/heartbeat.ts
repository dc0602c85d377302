import { hash } from 'node:crypto';
import { defer, exhaustMap, map, repeat, timer, type Observable } from 'rxjs';
import type { InboundMessage } from '../agent/inbound.js';
import { joinText } from '../../operators/merge.js';
import type { Job } from './backend.js';
import type { HeartbeatConfig } from './config.js';
import { newRunId, type Jobs } from './jobs.js';

/** The reply with which a heartbeat turn says that there is nothing to post. */
export const ALL_QUIET = 'HEARTBEAT_OK';

const PROMPT = `This is a heartbeat. See to any system events above. If nothing needs attention, reply ${ALL_QUIET}.`;
const DEFAULT_EVERY_MS = 30 * 60_000;

export const mainSession = ({ sessionKey = 'agent:main:main' }: HeartbeatConfig): string => sessionKey;

export function heartbeatMessage(config: HeartbeatConfig, sessionKey: string, text?: string): InboundMessage {
  const { prompt = PROMPT, channel, to } = config;
  return { sessionKey, content: joinText(text && `System: ${text}`, prompt), trigger: 'heartbeat', channel, to };
}

/** Beats fall on multiples of the interval, so every gateway gives the same beat the same number. */
function beats(everyMs: number): Observable<number> {
  let last = 0;
  return defer(() => {
    last = Math.max(last, Math.floor(Date.now() / everyMs)) + 1;
    return timer(last * everyMs - Date.now());
  }).pipe(
    repeat(),
    map(() => last),
  );
}

/** Cold, and never ends: queues the heartbeat turns. `config` is read at each beat, all but its interval. */
export function heartbeats(jobs: Jobs, config: () => HeartbeatConfig): Observable<unknown> {
  const { inbox, systemEvents } = jobs.backend;
  const { everyMs } = config();
  let latest = new Map<string, string>();

  async function beat(number: number): Promise<void> {
    const due = new Set([...(everyMs ? [mainSession(config())] : []), ...(await systemEvents.sessions())]);
    latest = new Map([...latest].filter(([sessionKey]) => due.has(sessionKey)));
    for (const sessionKey of due) {
      // Turns that are slower than the interval would otherwise pile up.
      const previous = latest.get(sessionKey);
      const record = previous === undefined ? undefined : await inbox.status(previous);
      if (record && record.settledAt === undefined) continue;
      const idempotencyKey = `heartbeat:${everyMs}:${number}:${hash('sha256', JSON.stringify(sessionKey))}`;
      const job: Job = { runId: newRunId(), message: heartbeatMessage(config(), sessionKey), idempotencyKey };
      const [runId = job.runId] = await jobs.add([job]);
      latest.set(sessionKey, runId);
    }
  }

  return beats(everyMs ?? DEFAULT_EVERY_MS).pipe(exhaustMap((number) => beat(number).catch(jobs.onFault)));
}
