// Lets a suite say when the gateway starts its turns, which wait for `gateway_start`.
import { once } from 'node:events';
import type { PluginApi } from 'turnstream';

export default function (api: PluginApi): void {
  api.on(
    'gateway_start',
    async ({ port }) => {
      process.send?.(port);
      const [order] = (await once(process, 'message')) as ['run' | 'claim'];
      if (order === 'claim') api.on('inbound_claim', () => ({ handled: true }));
      process.send?.('started');
    },
    { timeoutMs: 0 },
  );
}
