import { randomUUID } from 'node:crypto';
import { Subject, type Observable } from 'rxjs';
import type { Bus, Notice } from '../../gateway/queue/backend.js';
import { batched } from './batched.js';
import { json, type Database } from './database.js';
import { CHANNEL } from './presence.js';

/** A notification carries under 8,000 bytes. */
const PIECE = /.{1,7800}/g;

/**
 * Notices go out as numbered pieces in one transaction, whose notifications PostgreSQL delivers together and in order.
 * A batch may be sent twice, and is heard by each of `listeners`, so it has a number. `flush` waits for those that have been published.
 */
export function postgresBus(
  db: Database,
  listeners: readonly Observable<string>[],
  onFault: (error: unknown) => void,
): Bus & { flush(): Promise<unknown> } {
  const me = randomUUID();
  const notices$ = new Subject<Notice>();
  /** The number of each gateway's last batch. */
  const latest = new Map<string, number>();
  let sent = 0;
  let last: Promise<unknown> = Promise.resolve();

  const send = batched(async (notices: readonly Notice[]) => {
    const pieces = Buffer.from(json(notices)).toString('base64').match(PIECE) ?? [];
    const number = ++sent;
    const payloads = pieces.map((piece, at) => `${me} ${at + 1} ${pieces.length} ${piece} ${number}`);
    await db.rows('SELECT pg_notify($1, payload) FROM unnest($2::text[]) AS payload', CHANNEL, payloads);
    return [];
  });

  function isNew(sender: string, number: number): boolean {
    if (number <= (latest.get(sender) ?? 0)) return false;
    latest.set(sender, number);
    return true;
  }

  function deliver(batch: string): void {
    try {
      for (const notice of JSON.parse(Buffer.from(batch, 'base64').toString()) as Notice[]) notices$.next(notice);
    } catch (cause) {
      onFault(new Error(`A notification on the channel ${CHANNEL} is not a gateway's`, { cause }));
    }
  }

  listeners.forEach((heard$, listener) => {
    let gathered = '';
    heard$.subscribe((payload) => {
      const [sender = '', place, count, piece = '', number] = payload.split(' ');
      if (sender === me) return;
      gathered = place === '1' ? piece : gathered + piece;
      if (place !== count) return;
      // During a deploy, a gateway of the release before sends no numbers.
      if (number === undefined ? listener === 0 : isNew(sender, Number(number))) deliver(gathered);
      gathered = '';
    });
  });
  return { notices$, publish: (notice) => void (last = send(notice).catch(onFault)), flush: () => last };
}
