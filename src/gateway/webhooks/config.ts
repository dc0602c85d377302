import * as z from 'zod';

const text = z.string().trim().min(1, 'must not be blank');
const count = z.int().positive();

export const wakeMode = z.enum(['now', 'next-heartbeat']);
export const sessionMode = z.enum(['isolated', 'persistent']);

const signature = z.strictObject({ scheme: z.enum(['github', 'slack', 'standard-webhooks']), secret: text });

export const mappingConfig = z.strictObject({
  id: text.optional(),
  match: z
    .strictObject({
      path: z.string().optional(),
      source: text.optional(),
      event: z.union([text, z.array(text).min(1)]).optional(),
    })
    .optional(),
  /** Checked in place of the token. */
  signature: signature.optional(),
  action: z.enum(['agent', 'wake']).optional(),
  wakeMode: wakeMode.optional(),
  messageTemplate: z.string().optional(),
  textTemplate: z.string().optional(),
  name: z.string().optional(),
  sessionKey: z.string().optional(),
  sessionMode: sessionMode.optional(),
  agentId: text.optional(),
  deliver: z.boolean().optional(),
  channel: text.optional(),
  to: z.string().optional(),
  model: z.string().optional(),
  thinking: z.string().optional(),
  timeoutSeconds: z.number().positive().optional(),
  allowUnsafeExternalContent: z.boolean().optional(),
  forEach: text.optional(),
  transform: z
    .strictObject({ module: text, export: text.optional(), timeoutMs: count.max(600_000).optional() })
    .optional(),
});

export const webhooksConfig = z.strictObject({
  enabled: z.boolean().optional(),
  token: z.string().trim().optional(),
  path: z.string().optional(),
  mappings: z.array(mappingConfig).optional(),
  presets: z.array(z.enum(['gmail', 'github'])).optional(),
  transformsDir: text.optional(),
  defaultSessionKey: text.optional(),
  allowRequestSessionKey: z.boolean().optional(),
  allowedSessionKeyPrefixes: z.array(text).optional(),
  allowedAgentIds: z.array(text).optional(),
  maxBodyBytes: count.optional(),
  maxBatch: count.optional(),
  gmail: z
    .strictObject({
      allowUnsafeExternalContent: z.boolean().optional(),
      maxBytes: count.optional(),
      channel: text.optional(),
    })
    .optional(),
  github: z.strictObject({ secret: text.optional(), channel: text.optional() }).optional(),
});

export type WebhooksConfig = z.infer<typeof webhooksConfig>;
export type MappingConfig = z.infer<typeof mappingConfig>;
export type SignatureConfig = z.infer<typeof signature>;
