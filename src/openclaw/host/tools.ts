import { atOnce } from '../../async/detached.js';
import { messageOf } from '../../errors/errors.js';
import { copy } from '../../hooks/copy.js';
import { fitsAny } from '../../hooks/names.js';
import type { Params } from '../../messages/messages.js';
import { isZodSchema, type JsonSchema } from '../../messages/schema.js';
import { checkTool, type Tool, type Tools } from '../../messages/tool.js';
import type { Registering } from './host.js';
import { misspelling } from './misspelt.js';
import { entryLine } from './permissions.js';
import { openClawContext } from './shapes.js';
import type { HostedPluginApi, OpenClawTool, ToolFactory } from './types.js';

const NO_PARAMETERS = { type: 'object', properties: {} };

/** Gives a function that returns the value to use, or throws. */
export type CompileSchema = (schema: JsonSchema) => (value: Params) => unknown;

function toTool(tool: OpenClawTool, compileSchema: CompileSchema): Tool<unknown> {
  const { name, label, description = label ?? name } = tool;
  const given: JsonSchema = tool.parameters ?? NO_PARAMETERS;
  if (typeof name !== 'string') throw new TypeError('it has no name');
  if (typeof tool.execute !== 'function') throw new TypeError('it has no execute function');
  const execute: Tool<unknown>['execute'] = (params, { toolCallId, signal }) =>
    tool.execute(toolCallId, copy(params) as Params, signal, () => undefined);
  if (isZodSchema(given)) return { description, parameters: given, execute };
  // TypeBox marks its schemas with symbols, which this leaves behind.
  const parameters = JSON.parse(JSON.stringify(given)) as JsonSchema;
  // A factory makes its tools anew in every turn, so a schema is compiled only for a call.
  let check: ((params: Params) => unknown) | undefined;
  const validate = (params: Params): unknown =>
    (check ??= compileSchema(parameters))(atOnce('prepareArguments', tool.prepareArguments?.(copy(params))) ?? params);
  return { description, parameters, execute, validate };
}

export function registerTool(plugin: Registering, compileSchema: CompileSchema): HostedPluginApi['registerTool'] {
  const { host, core, optionalTools = [], warn, fault, inert } = plugin;

  /** A malformed tool is left out and reported, and the plugin's others stay. */
  const offer = (tools: ReturnType<ToolFactory>, optional = false): Tools => {
    const offered: Record<string, Tool<unknown>> = {};
    for (const tool of [tools ?? []].flat()) {
      try {
        const converted = toTool(tool, compileSchema);
        checkTool(tool.name, converted);
        if (!optional || fitsAny(tool.name, optionalTools)) offered[tool.name] = converted;
        else {
          const line = entryLine(core.id, `optionalTools: [${JSON.stringify(tool.name)}]`);
          inert(`Its tool ${tool.name} is optional. To offer it, put this in the config: ${line}`);
        }
      } catch (error) {
        warn(`Its tool ${JSON.stringify(tool.name)} is left out: ${messageOf(error)}`);
      }
    }
    return offered;
  };

  return (given, options = {}) => {
    const { optional } = options;
    const slip = misspelling(options, ['optional']);
    if (slip) return fault(`The options of one of its tools are wrong: ${slip}`);
    if (typeof given !== 'function' && !('create' in given)) return void core.addTools(offer(given, optional));
    const make: ToolFactory = typeof given === 'function' ? given : (ctx) => given.create(ctx);
    core.addTools((ctx) => {
      const more = { config: host.configForPlugins, agentAccountId: ctx.accountId, requesterSenderId: ctx.senderId };
      return offer(atOnce('A tool factory', make({ ...openClawContext(host, ctx), ...more })), optional);
    });
  };
}
