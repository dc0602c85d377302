import type { MappingConfig, WebhooksConfig } from './config.js';

function gmail({ gmail }: WebhooksConfig): MappingConfig[] {
  return [
    {
      id: 'gmail',
      match: { path: 'gmail' },
      name: 'Gmail',
      forEach: 'messages',
      sessionKey: 'hook:gmail:{{messages[0].id}}',
      messageTemplate:
        'New email from {{messages[0].from}}\nSubject: {{messages[0].subject}}\n{{messages[0].snippet}}\n{{messages[0].body}}',
      channel: gmail?.channel,
      allowUnsafeExternalContent: gmail?.allowUnsafeExternalContent,
    },
  ];
}

function github({ github }: WebhooksConfig): MappingConfig[] {
  const mapping = (event: string, field: string, title: string, actions: string[]): MappingConfig => ({
    id: `github-${event}`,
    match: { path: 'github', source: 'github', event: actions.map((action) => `${event}.${action}`) },
    signature: github?.secret ? { scheme: 'github', secret: github.secret } : undefined,
    name: 'GitHub',
    // A repository's issues and pull requests share one series of numbers.
    sessionKey: `hook:github:{{repository.full_name}}#{{${field}.number}}`,
    messageTemplate:
      `${title} {{repository.full_name}}#{{${field}.number}}, {{action}} by {{sender.login}}: {{${field}.title}}\n` +
      `{{${field}.html_url}}\n\n{{${field}.body}}`,
    channel: github?.channel,
  });
  const changes = ['opened', 'edited', 'closed', 'reopened'];
  return [
    mapping('issues', 'issue', 'Issue', changes),
    mapping('pull_request', 'pull_request', 'Pull request', [...changes, 'synchronize', 'ready_for_review']),
  ];
}

const PRESETS = { gmail, github };

export function presetMappings(config: WebhooksConfig): MappingConfig[] {
  return [...new Set(config.presets)].flatMap((name) => PRESETS[name](config));
}

/** Room for a hundred mails, each of which JSON's escapes may triple. */
export function gmailBodyBytes({ gmail, maxBodyBytes }: WebhooksConfig): number {
  if (maxBodyBytes && !gmail?.maxBytes) return maxBodyBytes;
  return Math.min(100 * (3 * (gmail?.maxBytes ?? 20_000) + 8192), 32 * 1024 * 1024);
}
