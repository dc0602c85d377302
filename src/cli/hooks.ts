import type { Command } from 'commander';
import type { HooksFlags } from './hooks-work.js';

const work = (): Promise<typeof import('./hooks-work.js')> => import('./hooks-work.js');

export function declare(program: Command): void {
  const hooks = program.command('hooks').description('List, check, switch and install directory hooks');
  const verb = (usage: string, description: string): Command =>
    hooks
      .command(usage, { isDefault: usage === 'list' })
      .description(description)
      .option('--config <file>', 'the config file (default: turnstream.json5)');

  verb('list', 'Show every hook that was found, and whether it will run')
    .option('--eligible', 'only those whose requirements are met')
    .option('--json', 'print JSON')
    .action(async (flags: HooksFlags) => (await work()).list(flags));
  verb('info <name>', 'Show one hook')
    .option('--json', 'print JSON')
    .action(async (name: string, flags: HooksFlags) => (await work()).info(name, flags));
  verb('check', 'Count the hooks, and say what keeps any from running')
    .option('--json', 'print JSON')
    .action(async (flags: HooksFlags) => (await work()).check(flags));
  verb('enable <name>', 'Switch a hook on in the config file').action(async (name: string, flags: HooksFlags) =>
    (await work()).switchTo(true, name, flags),
  );
  verb('disable <name>', 'Switch a hook off in the config file').action(async (name: string, flags: HooksFlags) =>
    (await work()).switchTo(false, name, flags),
  );
  verb('install <source>', 'Copy hooks from a folder or an npm package. No install script runs')
    .option('--force', 'replace an earlier install')
    .action(async (source: string, flags: HooksFlags) => (await work()).install(source, flags));
}
