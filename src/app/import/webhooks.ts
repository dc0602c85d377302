import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { messageOf } from '../../errors/errors.js';
import type { Intake } from '../../gateway/webhooks/intake.js';
import {
  mappingConfig,
  webhooksConfig,
  type MappingConfig,
  type WebhooksConfig,
} from '../../gateway/webhooks/config.js';
import type { LoadTransform } from '../../gateway/webhooks/transform.js';
import { createWebhooks } from '../../gateway/webhooks/index.js';
import { resolvePath } from '../../storage/files.js';
import type { Agents } from './agents.js';
import { destinationFrom, type Channels } from './channels.js';
import type { Models } from './models.js';
import type { Section } from '../../openclaw/import/section.js';
import type { Source } from '../../openclaw/import/source.js';

/** Both programs load transforms only from this folder beside their config. */
export const TRANSFORMS = join('hooks', 'transforms');

interface Known {
  readonly agents: Agents;
  readonly models: Models;
  readonly channels: Channels;
}

function mappingFrom(section: Section, { agents, models, channels }: Known): MappingConfig {
  const mapping = section.takeKeys(mappingConfig, ['channel', 'to', 'model']);
  const destination = destinationFrom(channels, [section.at('channel'), section.at('accountId'), section.at('to')]);
  if (!destination) section.at('channel').leave('That channel was left behind, so these replies go nowhere');
  const model = section.at('model');
  return {
    ...mapping,
    ...(destination ?? { deliver: false }),
    // OpenClaw's default, where ours would go on with the conversation.
    sessionMode: mapping.sessionMode ?? (mapping.sessionKey && mapping.action !== 'wake' ? 'isolated' : undefined),
    agentId: agents.idOf(mapping.agentId) ?? mapping.agentId,
    model: String(model.value).includes('{{') ? model.text() : models.named(model),
  };
}

/** Why the gateway would refuse these settings. No transform is run. */
async function refusalOf(
  config: WebhooksConfig,
  transformsDir: string,
  { agents }: Known,
): Promise<string | undefined> {
  const loadTransform: LoadTransform = ({ module }) =>
    existsSync(join(transformsDir, module))
      ? Promise.resolve(() => null)
      : Promise.reject(new Error(`the transform "${module}" is not in ${transformsDir}`));
  const intake = { hasChannel: () => true } as unknown as Intake;
  const logger = { warn: () => undefined, error: () => undefined };
  return createWebhooks(config, { intake, logger, loadTransform, agentIds: agents.ids }).then(
    () => undefined,
    messageOf,
  );
}

export async function webhooksFrom(source: Source, known: Known): Promise<WebhooksConfig | undefined> {
  const hooks = source.root.at('hooks');
  const leaveAll = (why: string): undefined =>
    void hooks.members.forEach(([key, member]) => key === 'internal' || member.leave(why));
  if (!hooks.at('enabled').flag()) return leaveAll('Webhooks are switched off');

  const root = join(source.dir, TRANSFORMS);
  const transformsDir = resolvePath(source.variables.expand(hooks.at('transformsDir').text() ?? '.'), root);
  const below = relative(root, transformsDir);
  if (below.startsWith('..')) hooks.at('transformsDir').leave(`It lies outside ${root}`);
  const config: WebhooksConfig = {
    ...hooks.takeKeys(webhooksConfig, ['token', 'mappings', 'transformsDir']),
    token: source.secret(hooks.at('token'), 'HOOKS_TOKEN'),
    transformsDir: below && !below.startsWith('..') ? join(TRANSFORMS, below) : undefined,
  };
  // Ids of agents that are not there allow nothing.
  config.allowedAgentIds &&= config.allowedAgentIds.flatMap((id) => (id === '*' ? id : (known.agents.idOf(id) ?? [])));
  const refusalWith = (mappings: MappingConfig[]): Promise<string | undefined> =>
    refusalOf({ ...config, mappings }, join(source.dir, config.transformsDir ?? TRANSFORMS), known);
  const refusal = await refusalWith([]);
  if (refusal) return leaveAll(refusal);

  const mappings: MappingConfig[] = [];
  for (const section of hooks.at('mappings').items) {
    const mapping = mappingFrom(section, known);
    const why = await refusalWith([mapping]);
    if (why) section.leave(why.replace(/^The webhook mapping ".*?" is refused/, 'turnstream would refuse it'));
    else mappings.push(mapping);
  }
  return { ...config, mappings };
}
