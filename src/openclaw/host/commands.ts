import { existsSync } from 'node:fs';
import { messageOf } from '../../errors/errors.js';
import type { Command } from '../../hooks/command.js';
import { Folder, nameFor, sessionsDir } from '../../storage/jsonl/folder.js';
import type { Registering } from './host.js';
import { misspelling } from './misspelt.js';
import { openClawContext } from './shapes.js';
import type { HostedPluginApi, OpenClawCommand } from './types.js';

function toCommand({ host }: Registering, command: OpenClawCommand): Command {
  const { name, description = '', acceptsArgs, channels } = command;
  if (typeof command.handler !== 'function') throw new TypeError('it has no handler');
  return {
    description,
    async run(args, ctx) {
      if (channels && !channels.includes(ctx.channel ?? '')) return `/${name} works only on ${channels.join(', ')}.`;
      if (args && !acceptsArgs) return `/${name} takes no arguments.`;
      const more = { config: host.configForPlugins, isAuthorizedSender: true, to: ctx.conversationId };
      const file = new Folder(sessionsDir(host)).transcriptOf(nameFor(ctx.sessionKey));
      const said = {
        sessionFile: existsSync(file) ? file : undefined,
        args: args || undefined,
        commandBody: `/${name} ${args}`.trim(),
      };
      const answer = await command.handler({ ...openClawContext(host, ctx), ...more, ...said });
      return typeof answer === 'object' && (answer as typeof answer | null)?.suppressReply ? undefined : answer;
    },
  };
}

export function registerCommand(plugin: Registering): HostedPluginApi['registerCommand'] {
  return (command) => {
    const slip = misspelling(command, ['channels', 'acceptsArgs']);
    if (slip) return plugin.fault(`Its command /${command.name} is wrong: ${slip}`);
    try {
      plugin.core.addCommand(command.name, toCommand(plugin, command));
    } catch (error) {
      // A bad or reserved name costs only that command. Any other error means that the plugin has been unloaded.
      if (!(error instanceof TypeError)) throw error;
      plugin.warn(`Its command /${command.name} is left out: ${messageOf(error)}`);
    }
  };
}
