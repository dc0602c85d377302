export type { Backend } from './queue/backend.js';
export type { GatewayOptions } from './options.js';
export { createGateway, type Gateway } from './create-gateway.js';
export type { Mount } from './http/mount.js';
export type { WebhooksConfig } from './webhooks/config.js';

// Types that the signatures above mention.
export type { PendingApprovals } from '../agent/approvals/waiting.js';
export type {
  Backlog,
  Bus,
  ClaimedJob,
  RunEnding,
  Inbox,
  InboxOptions,
  Job,
  Notice,
  Postponement,
  RunFacts,
  RunPage,
  RunQuery,
  RunRecord,
  Wait,
} from './queue/backend.js';
export type {
  Channel,
  ChatAttachment,
  ChatButton,
  ChatMessage,
  ChatPlace,
  ChatPress,
  ChatReceiver,
} from './chats/channel.js';
export type { BotConfig, ChannelConfig, ChatConfig, ChatRules } from './chats/channels/config.js';
export type { ChannelsConfig } from './chats/channels/config.js';
export type { HeartbeatConfig, RetentionConfig, WorkerConfig } from './config.js';
export type { GatewayRoutes, GatewayStart } from './options.js';
export type { Client } from './create-gateway.js';
export type { Unreached } from './upkeep/forget.js';
export type { Action } from './webhooks/action.js';
export type { LoadTransform, Transform, TransformInput } from './webhooks/transform.js';
