import { firstValueFrom, race, timer, map, from } from 'rxjs';
import type { Inbox } from '../queue/backend.js';
import type { Mount } from './mount.js';
import type { Waits } from '../queue/waits.js';

/** An inbox that takes longer than this to answer is as good as down. */
const ANSWER_MS = 2000;
/** A full disk fails writes and not reads, so a recent fault counts too. */
const RECENT_MS = 5000;

export interface ReadinessOptions {
  readonly inbox: Inbox;
  readonly isOpen: () => boolean;
  /** Undefined until the gateway has started. */
  readonly waits: () => Waits | undefined;
  /** When the inbox last failed. */
  readonly faultAt: () => number;
}

/** Says whether the gateway can work. It is open to strangers, so it names no model, no channel and no error. */
export function readinessMount({ inbox, isOpen, waits, faultAt }: ReadinessOptions): Mount {
  let asking: Promise<boolean> | undefined;

  /** One question at a time, however many requests come. */
  function inboxAnswers(): Promise<boolean> {
    asking ??= inbox
      .status('')
      .then(
        () => true,
        () => false,
      )
      .finally(() => (asking = undefined));
    return firstValueFrom(race(from(asking), timer(ANSWER_MS).pipe(map(() => false))));
  }

  async function obstacle(): Promise<string | undefined> {
    const started = waits();
    if (!isOpen()) return 'stopping';
    if (!started) return 'starting';
    if (performance.now() - faultAt() < RECENT_MS || !(await inboxAnswers())) return 'inbox';
    return (['store', 'guard', 'model'] as const).find((of) => started.isDown(of));
  }

  return {
    path: '/readyz',
    open: true,
    async fetch() {
      const reason = await obstacle();
      return Response.json({ ok: !reason, reason }, { status: reason ? 503 : 200 });
    },
  };
}
