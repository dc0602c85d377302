import type { Subscription } from 'rxjs';
import { messageOf } from '../../errors/errors.js';
import { erase, onForget } from '../../hooks/forgetting.js';
import { registryOf } from '../../hooks/registry.js';
import { sessionCounts } from '../../plugins/budget/ledger.js';
import type { Agent } from '../../agent/create-agent.js';
import type { Desk } from '../../agent/approvals/desk.js';
import type { Backend } from '../queue/backend.js';
import type { HeartbeatConfig } from '../config.js';
import { childrenOf, isolatedRun } from './family.js';
import { mainSession } from './heartbeat.js';
import type { Notices } from '../queue/notices.js';

/** A place that may still hold something of a session that was forgotten. */
export interface Unreached {
  /** An open set of codes, such as `log` or `audit`. */
  readonly kind: string;
  /** For a person: a path, or a few words. */
  readonly where: string;
}

export interface Forgotten {
  /** The keys whose transcripts were deleted. */
  readonly sessions: readonly string[];
  /** How many jobs and records of runs were deleted. */
  readonly runs: number;
  /** How many texts that waited for a turn were deleted. */
  readonly systemEvents: number;
  readonly unreached: readonly Unreached[];
}

export interface Keepers {
  readonly backend: Backend;
  readonly agent: Agent;
}

const OLD_SUBAGENTS: Unreached = {
  kind: 'old_subagents',
  where: 'sessions of subagents and isolated runs that turnstream 0.1.0 wrote, which do not name their parent',
};
const COUNTERS: Unreached = { kind: 'counters', where: "the budget's counts, since the counters have no remove" };

/** What a gateway keeps of its sessions. */
export interface Kept {
  readonly backend: Backend;
  readonly approvals: Desk<string>;
  readonly notices: Notices;
  readonly mounts?: () => readonly { forget?(sessionKeys: readonly string[]): unknown }[] | undefined;
  readonly heartbeat?: () => HeartbeatConfig;
}

async function forgetJobs({ inbox }: Backend, sessionKey: string): Promise<number> {
  const isolated = isolatedRun(sessionKey);
  return (isolated ? await inbox.forget(isolated.parent, isolated.runId) : 0) + (await inbox.forget(sessionKey));
}

/** While subscribed, the agent's `forget` erases the gateway's part too, and what other gateways forget is erased here. */
export function forgetting(hooks: object, kept: Kept): Subscription {
  const { backend, approvals, notices, mounts, heartbeat } = kept;
  const registry = registryOf(hooks);
  const subscription = notices.forgotten$.subscribe((sessionKeys) => {
    erase(registry, sessionKeys, 'elsewhere').catch((error: unknown) =>
      registry.logger.error(`Erasing a session that another gateway forgot failed: ${messageOf(error)}`),
    );
  });
  subscription.add(
    onForget(hooks, async (sessionKeys, occasion) => {
      for (const mount of mounts?.() ?? []) await Promise.resolve().then(() => mount.forget?.(sessionKeys));
      if (occasion === 'elsewhere') return;
      for (const key of sessionKeys) {
        // An idle session's job can only have arrived this moment, and a heartbeat's texts are owed their turn.
        if (occasion === 'request') await forgetJobs(backend, key);
        else if (key === mainSession(heartbeat?.() ?? {})) continue;
        const ids = (await backend.systemEvents.waiting(key)).map(({ id }) => id);
        if (ids.length > 0) await backend.systemEvents.remove(key, ids);
      }
      await approvals.withdraw(({ sessionKey }) => sessionKeys.includes(sessionKey));
      await backend.counters?.remove?.(sessionKeys.flatMap((key) => Object.values(sessionCounts(key))));
      backend.bus?.publish({ type: 'forgotten', sessionKeys });
    }),
  );
  return subscription;
}

/** Forgets a session and those that work for it, and says what went. If it fails half way, it can be called again. */
export async function forgetSession(
  { backend, agent, unreached = [] }: Keepers & { readonly unreached?: readonly Unreached[] },
  sessionKey: string,
): Promise<Forgotten> {
  // Asked first, so that a store that cannot list fails before anything is deleted.
  await agent.sessions({ limit: 1 });

  // The jobs go first. That ends their turns on any gateway, which the agent would otherwise wait for.
  let [runs, systemEvents] = [0, 0];
  const family = new Set([sessionKey]);
  for (const key of family) {
    runs += await forgetJobs(backend, key);
    systemEvents += (await backend.systemEvents.waiting(key)).length;
    for await (const child of childrenOf(agent, key)) family.add(child);
  }
  const sessions = [...(await agent.forget(sessionKey))];
  // The agent does not know of a subagent whose job had not started.
  for (const key of family)
    if (key !== sessionKey && !sessions.includes(key)) sessions.push(...(await agent.forget(key)));
  const counters = backend.counters && !backend.counters.remove ? [COUNTERS] : [];
  return { sessions, runs, systemEvents, unreached: [...unreached, ...counters, OLD_SUBAGENTS] };
}
