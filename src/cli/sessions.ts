import type { Command } from 'commander';
import type { KeyFlags, ShowFlags } from './operator/sessions.js';
import { verb, type Flags } from './operator/verb.js';

const work = (): Promise<typeof import('./operator/sessions.js')> => import('./operator/sessions.js');

const QUOTED = ['--quoted', 'the key is a JSON string, as the list shows an unusual one'] as const;

export function declare(program: Command): void {
  const sessions = program.command('sessions').description('list, show and forget sessions');
  verb(sessions, 'list', 'list the sessions').action(async (flags: Flags) => (await work()).list(flags));
  verb(sessions, 'show <key>', 'print what the person sent and was shown')
    .option('--model-view', 'print the messages that the model is sent instead')
    .option(...QUOTED)
    .action(async (key: string, flags: ShowFlags) => (await work()).show(key, flags));
  verb(sessions, 'forget <key>', 'delete a session for good, with its subagents, jobs, notes and recordings')
    .option(...QUOTED)
    .action(async (key: string, flags: KeyFlags) => (await work()).forget(key, flags));
}
