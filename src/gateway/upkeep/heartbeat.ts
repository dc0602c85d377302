import {
  defer,
  distinctUntilChanged,
  exhaustMap,
  filter,
  map,
  pairwise,
  repeat,
  startWith,
  timer,
  type Observable,
} from 'rxjs';
import { joinText } from '../../../operators/merge.js';
import { ALL_QUIET } from '../../guard/outbound/silence.js';
import type { InboundMessage } from '../../messages/inbound.js';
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

/** Timers stand still while a machine is suspended, so a long wait is cut into short ones. */
const LOOK_MS = 10_000;
/** A clock that differs from the timers by more than this has jumped. */
const JUMP_MS = 5_000;
/** A jump is believed once it has lasted this long. */
const DOUBT_MS = 30_000;
const STRETCHES_KEPT = 100;

/** The time now, at each multiple of `everyMs`, and in between. While a jump is in doubt, the timers tell the time. */
function readings(everyMs: number): Observable<number> {
  let now = Date.now();
  let jumpedAt: number | undefined;

  function read(counted: number): number {
    const shown = Date.now();
    jumpedAt ??= counted;
    if (Math.abs(shown - counted) > JUMP_MS && counted - jumpedAt < DOUBT_MS) return counted;
    jumpedAt = undefined;
    return shown;
  }

  return defer(() => {
    const wait = Math.min(everyMs - (now % everyMs), LOOK_MS);
    return timer(wait).pipe(map(() => (now = read(now + wait))));
  }).pipe(repeat(), startWith(now));
}

/** A clock that was set back gives numbers again, whose keys the inbox would take for repeats. This tells them apart. */
function namer(): (number: number) => string {
  const stretches: { readonly from: number; to: number }[] = [];
  return (number) => {
    const repeats = stretches.filter(({ from, to }) => from <= number && number <= to).length;
    const latest = stretches.at(-1);
    if (latest?.to === number - 1) latest.to = number;
    else if (stretches.push({ from: number, to: number }) > STRETCHES_KEPT) stretches.shift();
    return repeats === 0 ? String(number) : `${number}:${repeats}`;
  };
}

/**
 * Cold, and never ends: emits a name for each beat. Beats fall on multiples of the interval, so every gateway gives
 * the same beat the same name. However many were missed, one makes up for them.
 */
function beats(everyMs: number): Observable<string> {
  return defer(() =>
    readings(everyMs).pipe(
      map((now) => Math.floor(now / everyMs)),
      pairwise(),
      filter(([before, number]) => number > before),
      map(([, number]) => number),
      distinctUntilChanged(),
      map(namer()),
    ),
  );
}
