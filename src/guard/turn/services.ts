import { runDetached } from '../../async/detached.js';
import type { Logger } from '../../../operators/types.js';
import { Broadcast } from '../../hooks/broadcast.js';
import type { Registry } from '../../hooks/registry.js';
import type { AgentEvent } from './events.js';
import { limitsFrom, type Limits } from '../../messages/limits.js';
import { Ongoing } from './ongoing.js';

/** What all effects on one set of hooks share. It needs no agent. */
export interface Services {
  readonly registry: Registry;
  readonly limits: Required<Limits>;
  readonly newId: () => string;
  readonly events: Broadcast<AgentEvent>;
  readonly ongoing: Ongoing;
  readonly warnOnce: (warning: string) => void;
}

/** A warning may quote a sender's text, so there is no end of different ones. */
const MOST_WARNINGS = 1_000;

// Node joins a UUID from twenty strings, and keeps them all until something reads it.
const randomId = (): string => crypto.randomUUID().toLowerCase();

/** An id is needed where a failure would have no turn to end, so a user's `newId` that fails is stood in for. */
const safeIds = (newId: () => string, logger: Logger) => (): string => {
  let id: unknown;
  runDetached('newId', logger, () => (id = newId()));
  return typeof id === 'string' ? id : randomId();
};

export function servicesFor(registry: Registry, limits?: Partial<Limits>, newId?: () => string): Services {
  const warned = new Set<string>();
  return {
    registry,
    limits: limitsFrom(limits),
    newId: newId ? safeIds(newId, registry.logger) : randomId,
    events: new Broadcast('events$', registry.logger),
    ongoing: new Ongoing(registry),
    warnOnce(warning) {
      if (warned.has(warning)) return;
      if (warned.size >= MOST_WARNINGS) warned.clear();
      warned.add(warning);
      registry.logger.warn(warning);
    },
  };
}
