import { Gauge, type Registry } from 'prom-client';
import { catchError, defer, firstValueFrom, of, share, timeout } from 'rxjs';
import type { Inbox } from '../gateway/queue/backend.js';

/** The other metrics matter most when the inbox is down, so a scrape does not wait long for it. */
const ANSWER_MS = 2000;

/**
 * Keeps the size and age of a gateway's backlog in a prom-client registry. While the inbox cannot be read,
 * the size is absent and the age is NaN.
 *
 * @example
 * countBacklogIn(register, backend.inbox);
 */
export function countBacklogIn(registry: Registry, inbox: Pick<Inbox, 'backlog'>): void {
  const backlog$ = defer(async () => inbox.backlog()).pipe(
    timeout(ANSWER_MS),
    catchError(() => of(undefined)),
    share(),
  );
  new Gauge({
    name: 'turnstream_inbox_jobs',
    help: 'Jobs that the inbox owes, on all gateways',
    labelNames: ['state'],
    registers: [registry],
    async collect() {
      const backlog = await firstValueFrom(backlog$);
      this.reset();
      if (backlog) for (const state of ['queued', 'running', 'waiting'] as const) this.set({ state }, backlog[state]);
    },
  });
  new Gauge({
    name: 'turnstream_inbox_oldest_job_age_seconds',
    help: 'The age of the job that has been in the inbox longest',
    registers: [registry],
    async collect() {
      const backlog = await firstValueFrom(backlog$);
      const now = Date.now();
      this.set(backlog ? Math.max(now - (backlog.oldestAcceptedAt ?? now), 0) / 1000 : NaN);
    },
  });
}
