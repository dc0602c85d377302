import { collectDefaultMetrics, Registry } from 'prom-client';
import type { Mount } from '../../gateway/mount.js';
import { countIn } from '../../taps/prometheus.js';
import type { Watched } from '../../taps/watched.js';

export function metricsMount(watched: Watched): Mount {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  countIn(registry, watched);
  return {
    path: '/metrics',
    async fetch({ method, url }) {
      if (method !== 'GET' || !new URL(url).pathname.endsWith('/metrics')) return undefined;
      return new Response(await registry.metrics(), { headers: { 'content-type': registry.contentType } });
    },
  };
}
