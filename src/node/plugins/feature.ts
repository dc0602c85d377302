import { Activity } from '../../plugins/host/activity.js';
import type { Feature, Setup } from '../feature.js';
import { PluginSet } from './plugin-set.js';

export async function open(setup: Setup): Promise<Required<Omit<Feature, 'mounts'>>> {
  const activity = new Activity();
  let unfollow: (() => void) | undefined;
  let current = await PluginSet.load(setup, activity);
  await current.insist();
  current.activate();

  return {
    async start(agent) {
      unfollow = activity.follow(agent.events$);
      await current.start();
      await current.insist();
    },
    async prepareReload(nextSetup) {
      const next = await PluginSet.load(nextSetup, activity);
      await next.insist(current);
      // Some guards do nothing until their service has started, so the new services start before the old ones stop.
      if (unfollow) await next.start();
      await next.insist(current);
      return {
        commit() {
          const old = current;
          current = next;
          next.activate();
          return old.close();
        },
        discard: () => next.close(),
      };
    },
    close() {
      unfollow?.();
      return current.close();
    },
  };
}
