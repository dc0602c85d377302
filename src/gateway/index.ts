export type { Backend } from './backend.js';
export { createGateway, type Gateway, type GatewayOptions } from './create-gateway.js';
export type { Mount } from './mount.js';
export type { WebhooksConfig } from './webhooks-config.js';
