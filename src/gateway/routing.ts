import type { AllChannels } from './chats/channels/config.js';
import type { HeartbeatConfig } from './config.js';

/** Where replies go, with the defaults filled in. */
export interface Routing {
  readonly channels: ReadonlyMap<string, AllChannels[string]>;
  readonly defaultChannel?: string;
  readonly heartbeat: HeartbeatConfig;
}

export function routingOf(config: AllChannels = {}, heartbeat: HeartbeatConfig = {}): Routing {
  const channels = new Map(Object.entries(config));
  const [defaultChannel] = [...channels].find(([, channel]) => channel.default ?? channels.size === 1) ?? [];
  const { channel = defaultChannel } = heartbeat;
  if (channel !== undefined && !channels.has(channel)) {
    throw new TypeError(`heartbeat.channel is "${channel}", and there is no such entry in channels`);
  }
  return { channels, defaultChannel, heartbeat: { ...heartbeat, channel } };
}
