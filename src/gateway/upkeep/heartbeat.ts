import { exhaustMap, type Observable } from 'rxjs';
import { joinText } from '../../../operators/merge.js';
import { ALL_QUIET } from '../../guard/outbound/silence.js';
import type { InboundMessage } from '../../messages/inbound.js';
import { beats } from './beats.js';
import type { HeartbeatConfig } from '../config.js';
import { newRunId, type Jobs } from '../queue/jobs.js';

const PROMPT = `This is a heartbeat. See to any system events above. If nothing needs attention, reply ${ALL_QUIET}.`;
const DEFAULT_EVERY_MS = 30 * 60_000;

/** Apart from every person's conversation, since a heartbeat's reply goes to a channel that others may read. */
export const HEARTBEAT_SESSION = 'agent:main:heartbeat';

export const mainSession = ({ sessionKey = HEARTBEAT_SESSION }: HeartbeatConfig): string => sessionKey;

export function heartbeatMessage(config: HeartbeatConfig, sessionKey: string, text?: string): InboundMessage {
  const { prompt = PROMPT, channel, to } = config;
  return { sessionKey, content: joinText(text && `System: ${text}`, prompt), trigger: 'heartbeat', channel, to };
}

/** Cold, and never ends: queues the heartbeat turns. `config` is read at each beat, all but its interval. */
export function heartbeats(jobs: Jobs, config: () => HeartbeatConfig): Observable<unknown> {
  const { inbox, systemEvents } = jobs.backend;
  const { everyMs } = config();
  let latest: string | undefined;

  async function beat(name: string): Promise<void> {
    const sessionKey = mainSession(config());
    if (everyMs === undefined && (await systemEvents.waiting(sessionKey)).length === 0) return;
    // Turns that are slower than the interval would otherwise pile up.
    const previous = latest === undefined ? undefined : await inbox.status(latest);
    if (previous && previous.settledAt === undefined) return;
    const message = heartbeatMessage(config(), sessionKey);
    [latest] = await jobs.add([{ runId: newRunId(), message, idempotencyKey: `heartbeat:${everyMs}:${name}` }]);
  }

  return beats(everyMs ?? DEFAULT_EVERY_MS).pipe(exhaustMap((name) => beat(name).catch(jobs.onFault)));
}
