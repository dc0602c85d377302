import { z } from 'zod';
import { webhooksConfig } from '../../gateway/webhooks-config.js';
import { directoryHooksConfig } from '../directory-hooks/config.js';
import { inspectorConfig } from '../inspector/config.js';
import { mcpServersConfig } from '../mcp/config.js';
import { pluginsConfig } from '../plugins/config.js';
import { recordingConfig } from '../recording/config.js';
import { serveConfig } from '../serve/config.js';
import { tapsConfig } from '../taps/config.js';

export const configSchema = z.strictObject({
  model: z.string().optional(),
  stateDir: z.string().optional(),
  mcpServers: mcpServersConfig.optional(),
  plugins: pluginsConfig.optional(),
  hooks: webhooksConfig.safeExtend({ internal: directoryHooksConfig.optional() }).optional(),
  recording: recordingConfig.optional(),
  inspector: inspectorConfig.optional(),
  ...tapsConfig,
  ...serveConfig,
});

export type Config = z.infer<typeof configSchema>;
