import { fitsAny } from '../../hooks/names.js';

export const UNUSED_VARIABLE = 'Nothing in the new config uses it. If a plugin does, set it in the environment';

/** For keys whose loss changes what the agent can do, or who can reach it. The first that fits is given. */
const REASONS: readonly (readonly [paths: readonly string[], reason: string])[] = [
  [['skills', 'agents.*.skills'], 'turnstream does not read skills'],
  [['cron'], 'turnstream has no cron. Have your own scheduler call a webhook'],
  [['auth'], "Logins and keys in OpenClaw's store are not read. Each provider needs an API key"],
  [['agents.*.sandbox'], 'turnstream has no sandbox. A tool runs wherever its MCP server does'],
  [['memory', 'agents.*.memorySearch'], 'There is no memory search. MEMORY.md and the newest notes reach the owner'],
  [['*tools.profile'], 'There are no tool profiles. Every tool is offered, unless toolsAllow lists some'],
  [['*tools.alsoAllow'], "Name a plugin's optional tools in plugins.entries.<id>.optionalTools"],
  [
    ['*tools.exec', '*tools.elevated', '*tools.fs'],
    'Shell and file tools come from MCP servers, and tool-policy guards them',
  ],
  [
    ['*tools.byProvider', '*.toolsBySender', 'channels.*.direct'],
    'No such limit applies. Everyone who is heard has the same tools',
  ],
  [
    ['groupPolicy', 'groupAllowFrom', 'groups', 'guilds', 'channels'].map((key) => `channels.*.${key}`),
    'In any group that it is in, the bot answers those in allowFrom who mention it, with all its tools',
  ],
  [['bindings', 'bindings.*'], 'Only a whole bot can be given to an agent. All who write to it reach that one'],
  [['channels.*.webhook*'], 'The bot needs no public URL'],
  [['session.scope', 'session.dmScope'], 'Each chat has a session of its own'],
  [['session.sendPolicy'], 'No such limit applies. A message_sending handler can hold replies back'],
  [['hooks.gmail.model', 'hooks.gmail.thinking'], 'Write a mapping for the path gmail, and set it there'],
  [['hooks.gmail.*'], 'turnstream does not watch the mailbox. Point your own watcher at the gmail webhook'],
  [['agents.*.heartbeat.activeHours'], 'Heartbeats run at all hours'],
  [['agents.*.thinkingDefault', 'agents.*.params'], 'Set this for each provider, in providers.<name>.options'],
  [['env.vars', 'env.vars.*'], UNUSED_VARIABLE],
  [['agents.*.model.fallbacks'], 'Every agent has the fallbacks of main'],
  [['agents.defaults.model', 'agents.defaults.workspace'], 'Each agent has one of its own'],
  [['agents.defaults.models'], 'There is no list of models. Aliases in this config were written out in full'],
  [['env.shellEnv'], 'Variables come from the environment that turnstream starts in'],
  [['meta', 'wizard', '$schema'], "OpenClaw's own records"],
];

export const reasonFor = (path: readonly PropertyKey[]): string | undefined =>
  REASONS.find(([paths]) => fitsAny(path.join('.'), paths))?.[1];
