// What a plugin adds for people to call: slash commands, subcommands of `turnstream`, and routes of the gateway.
import { existsSync } from 'node:fs';
import { messageOf } from '../../errors/errors.js';
import type { Command } from '../../hooks/command.js';
import { Folder, nameFor, sessionsDir } from '../../storage/jsonl/folder.js';
import type { Registering } from './host.js';
import { misspelling } from './misspelt.js';
import { entryLine } from './permissions.js';
import { openClawContext } from './shapes.js';
import type { CliOptions, CliRegistrar, HostedPluginApi, HttpRoute, OpenClawCommand } from './types.js';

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

interface CliExtension {
  readonly registrar: CliRegistrar;
  readonly parentPath: readonly string[];
  /** The words that may follow `turnstream`. Empty where the plugin does not say. */
  readonly names: readonly string[];
}

export interface Extensions {
  readonly cli: CliExtension[];
  readonly routes: HttpRoute[];
}

export const registerCli =
  ({ cli }: Extensions): HostedPluginApi['registerCli'] =>
  (registrar, { commands = [], descriptors = [], parentPath = [] }: CliOptions = {}) => {
    const own = [...commands, ...descriptors.map(({ name }) => name)];
    const names = parentPath.length > 0 ? parentPath.slice(0, 1) : [...new Set(own)];
    cli.push({ registrar: registrar as CliRegistrar, parentPath, names });
  };

function faultOf({ path, auth, match = 'exact', handler }: HttpRoute): string | undefined {
  if (typeof path !== 'string' || !path.trim()) return 'it has no path';
  if (!['gateway', 'plugin'].includes(auth)) return 'its auth must be "gateway" or "plugin"';
  if (!['exact', 'prefix'].includes(match)) return 'its match must be "exact" or "prefix"';
  return typeof handler === 'function' ? undefined : 'it has no handler';
}

export const registerHttpRoute =
  ({ routes }: Extensions, { id, openRoutes, warn, inert }: Registering): HostedPluginApi['registerHttpRoute'] =>
  (typed) => {
    const given = typed as HttpRoute;
    const fault = faultOf(given);
    if (fault) return warn(`Its route ${given.path} is left out: ${fault}`);
    if ('handleUpgrade' in given) inert(`Its route ${given.path} takes no WebSocket: handleUpgrade is not called`);
    const route = { ...given, match: given.match ?? 'exact', path: `/${given.path.trim().replace(/^\/+|\/+$/g, '')}` };
    // An app's own mount may take this path over. A plugin's must not answer for the gateway's readiness.
    if (route.path === '/readyz') return warn(`Its route /readyz is left out: that is the gateway's own`);
    if (route.auth === 'plugin' && !openRoutes) {
      const line = entryLine(id, 'openRoutes: true');
      return warn(`Its route ${route.path} is left out, since it would need no token. To serve it, set ${line}`);
    }
    if (route.auth === 'plugin' && /^\/api(\/|$)/.test(route.path))
      warn(`Its route ${route.path} needs the operator's token, as all below /api does`);
    const same = routes.findIndex(({ path, match }) => path === route.path && match === route.match);
    routes[same < 0 ? routes.length : same] = route;
  };
