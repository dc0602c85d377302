import * as z from 'zod';
import { safeLogger } from '../../async/detached.js';
import type { Logger } from '../../../operators/types.js';
import { DEFAULT_MAX_JOBS, type Backend, type InboxOptions } from '../../gateway/queue/backend.js';
import { outageLog } from '../../errors/outage-log.js';
import { callback, checked, checkOptions } from '../../messages/options.js';
import { postgresApprovals } from './approvals.js';
import { postgresBookmarks } from './bookmarks.js';
import { postgresBus } from './bus.js';
import { connect } from './connect.js';
import { postgresCounters } from './counters.js';
import { SILENCE_MS } from './database.js';
import { postgresForgottenAt } from './forgotten.js';
import { postgresInbox } from './inbox.js';
import { Leases } from './leases.js';
import { Presence } from './presence.js';
import { postgresStore } from './store.js';
import { postgresSystemEvents } from './system-events.js';

export interface PostgresOptions extends InboxOptions {
  /** Told of faults in the background, such as a lost connection. Default: the console. */
  readonly logger?: Logger;
  /**
   * A statement that has had no answer for this long is sent again on another connection, and the old one's server
   * process is ended. If a commit's answer was lost, the database is asked whether it was made, so each write lands
   * once. A statement that is only slow is started again once, and then has 20 s. After three failed tries, or 10 s,
   * the database counts as down. Default 2,500, and at most 10,000.
   */
  readonly stallMs?: number;
}

const OPTIONS = z.strictObject({
  maxJobs: z.int().positive().optional(),
  stallMs: z.int().positive().max(SILENCE_MS).optional(),
  logger: z.object({ warn: callback(), error: callback() }).optional(),
});

/**
 * Opens one gateway's share of a PostgreSQL database, and makes or upgrades the schemas `turnstream` and
 * `turnstream_queue` in one transaction. It needs `pg` and `pg-boss`, and rejects if the database cannot be reached.
 * Gateways may start at the same time.
 *
 * A gateway holds a lease on each job that it runs. A lease expires 10 s after its last renewal, and the gateway aborts
 * a turn whose lease it has not renewed for 9 s. One that was only paused may still finish a tool call.
 *
 * @example
 * const backend = await openPostgres('postgres://turnstream@db.internal/turnstream');
 * const gateway = await createGateway({ backend, token });
 * const agent = createAgent({ model, store: backend.store, deliver: gateway.deliver, approve: gateway.approve });
 */
export async function openPostgres(url: string, options: PostgresOptions = {}): Promise<Backend> {
  checked('The URL of openPostgres is wrong', z.string().min(1), url);
  const { maxJobs = DEFAULT_MAX_JOBS, stallMs } = checkOptions('openPostgres', OPTIONS, options);
  const onFault = outageLog(safeLogger(options.logger ?? console));
  const connection = await connect(url, onFault, stallMs);
  const { db, queue, boss } = connection;
  // The spare only listens, so that no notice is missed while the other's connection is down.
  const [presence, spare] = [new Presence(db), new Presence(db)];
  const leases = new Leases(db, queue, boss, onFault);
  const bus = postgresBus(db, [presence.heard$, spare.heard$], onFault);
  let closing: Promise<void> | undefined;

  async function close(): Promise<void> {
    leases.close();
    await bus.flush();
    presence.close();
    spare.close();
    await connection.close();
  }

  try {
    await presence.open(onFault);
    await spare.open(onFault);
  } catch (error) {
    await close();
    throw error;
  }

  return {
    inbox: postgresInbox(db, boss, leases, maxJobs),
    store: postgresStore(db, presence, leases),
    systemEvents: postgresSystemEvents(db),
    approvals: postgresApprovals(db),
    bookmarks: postgresBookmarks(db),
    counters: postgresCounters(db),
    forgottenAt: postgresForgottenAt(db),
    bus,
    lead: (name) => presence.lead(name),
    close: () => (closing ??= close()),
  };
}
