import { isDeepStrictEqual } from 'node:util';
import type { Agent } from '../../agent/create-agent.js';
import { createInspector, type Inspector } from '../../inspector/create-inspector.js';
import type { OpenFeature } from './feature.js';

export const open: OpenFeature = ({ hooks, config }) => {
  let settings = config.inspector;
  let agent: Agent | undefined;
  let inspector: Inspector | undefined;

  // A new journal for new settings, so that switching capture off also forgets what was captured.
  const restart = (): void => {
    const { enabled = true, ...options } = settings ?? {};
    inspector?.close();
    inspector = agent && enabled ? createInspector({ agent, hooks, ...options }) : undefined;
  };

  return {
    start(started) {
      agent = started;
      restart();
    },
    prepareReload: ({ config: { inspector: next } }) => ({
      commit() {
        if (isDeepStrictEqual(settings, next)) return;
        settings = next;
        restart();
      },
    }),
    close: () => inspector?.close(),
    get mounts() {
      return inspector?.mounts;
    },
  };
};
