import { basename } from 'node:path';
import type { Problem } from '../../messages/options.js';

/** Keys that OpenClaw's config has, and ours has not. */
const MARKS = [
  'meta.lastTouchedVersion',
  'wizard',
  'auth.profiles',
  'models.providers',
  'agents.defaults',
  'agents.entries',
  'agents.list',
  'mcp.servers',
  'gateway.auth',
  'channels.telegram.botToken',
  'channels.slack.botToken',
];

/** More than this is a whole config, and not a section that was pasted into ours. */
const FEW = 3;

const has = (config: unknown, path: string): boolean =>
  path.split('.').reduce((value, key) => (Object(value) as Record<string, unknown>)[key], config) !== undefined;

/** The problems of a config, and the command that solves them if it is OpenClaw's. */
export function withWayIn(file: string, config: unknown, problems: readonly Problem[]): readonly Problem[] {
  if (basename(file) !== 'openclaw.json' && !MARKS.some((path) => has(config, path))) return problems;
  const message = 'This looks like a config of OpenClaw. To make one for turnstream from it, run: turnstream import';
  return [...(problems.length > FEW ? [] : problems), { path: [], message: `${message} ${JSON.stringify(file)}` }];
}
