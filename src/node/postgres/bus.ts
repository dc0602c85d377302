import { randomUUID } from 'node:crypto';
import { Subject, type Observable } from 'rxjs';
import type { Bus, Notice } from '../../gateway/backend.js';
import { batched } from './batched.js';
import { json, type Database } from './database.js';
import { CHANNEL } from './presence.js';

/** A notification carries under 8,000 bytes. */
const PIECE = /.{1,7800}/g;

/**
 * Notices go out as numbered pieces in one transaction, whose notifications PostgreSQL delivers together and in order.
 * `flush` waits for those that have been published.
 */
export function postgresBus(
  db: Database,
  heard$: Observable<string>,
  onFault: (error: unknown) => void,
): Bus & { flush(): Promise<unknown> } {
  const me = randomUUID();
  const notices$ = new Subject<Notice>();
  let gathered = '';
  let last: Promise<unknown> = Promise.resolve();

  const send = batched(async (notices: readonly Notice[]) => {
    const pieces = Buffer.from(json(notices)).toString('base64').match(PIECE) ?? [];
    const payloads = pieces.map((piece, at) => `${me} ${at + 1} ${pieces.length} ${piece}`);
    await db.rows('SELECT pg_notify($1, payload) FROM unnest($2::text[]) AS payload', CHANNEL, payloads);
    return [];
  });

  function hear(payload: string): void {
    const [sender, place, count, piece = ''] = payload.split(' ');
    if (sender === me) return;
    gathered = place === '1' ? piece : gathered + piece;
    if (place !== count) return;
    try {
      for (const notice of JSON.parse(Buffer.from(gathered, 'base64').toString()) as Notice[]) notices$.next(notice);
    } catch (cause) {
      onFault(new Error(`A notification on the channel ${CHANNEL} is not a gateway's`, { cause }));
    }
    gathered = '';
  }

  heard$.subscribe(hear);
  return { notices$, publish: (notice) => void (last = send(notice).catch(onFault)), flush: () => last };
}
