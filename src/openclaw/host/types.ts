import type { OnOptions } from '../../hooks/handler.js';
import type { PluginApi } from '../../hooks/plugin.js';
import type { HookHandler, HookName } from '../../hooks/types.js';
import type { HookContext } from '../../messages/context.js';
import type { Params, ReplyPayload } from '../../messages/messages.js';
import type { JsonSchema } from '../../messages/schema.js';
import type { InternalHandler } from './internal-events.js';

/** All four levels are there, and take further arguments as `console.log` does. */
export type PluginLogger = Record<'debug' | 'info' | 'warn' | 'error', (...parts: unknown[]) => void>;

/** Something of a plugin's that will not work. A warning is logged at each load; what is inert is only listed. */
export interface Problem {
  readonly level: 'warning' | 'inert';
  readonly message: string;
}

export interface OpenClawTool {
  readonly name: string;
  readonly label?: string;
  readonly description?: string;
  /** JSON Schema, which is what TypeBox makes. */
  readonly parameters?: JsonSchema;
  /** Corrects the model's arguments before they are checked. */
  prepareArguments?(params: Params): Params;
  execute(toolCallId: string, params: Params, signal: AbortSignal, onUpdate: (partial: unknown) => void): unknown;
}

export type ToolFactory = (ctx: HookContext) => OpenClawTool | readonly OpenClawTool[] | null | undefined;

export interface ToolOptions {
  readonly name?: string;
  readonly names?: readonly string[];
  /** Hidden until the plugin's entry names it in `optionalTools`. */
  readonly optional?: boolean;
}

export interface CommandContext extends HookContext {
  readonly args?: string;
  readonly commandBody: string;
}

export type CommandAnswer = string | (ReplyPayload & { readonly suppressReply?: boolean }) | undefined;

export interface OpenClawCommand {
  readonly name: string;
  readonly description?: string;
  readonly acceptsArgs?: boolean;
  readonly channels?: readonly string[];
  handler(ctx: CommandContext): CommandAnswer | Promise<CommandAnswer>;
}

/** `start` and `stop` get the same object, and may keep things on it. */
export interface ServiceContext {
  readonly config: Params;
  readonly stateDir: string;
  readonly workspaceDir: string;
  readonly logger: PluginLogger;
}

export interface Service {
  readonly id: string;
  /** Runs before the first message, and has 30 s. */
  start(ctx: ServiceContext): unknown;
  /** Runs after the last handler, and has 5 s. */
  stop?(ctx: ServiceContext): unknown;
}

export interface AgentStreamEvent {
  readonly runId: string;
  readonly sessionKey: string;
  /** Counts from 1 in each turn. */
  readonly seq: number;
  readonly ts: number;
  readonly stream: 'lifecycle' | 'assistant' | 'tool';
  readonly data: Params;
}

export interface ProcessOptions {
  readonly timeoutMs?: number;
  /** Ends a program that has printed nothing for this long. */
  readonly noOutputTimeoutMs?: number;
  readonly cwd?: string;
  readonly input?: string | Uint8Array;
  /** Laid over the host's own. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly signal?: AbortSignal;
  /** Ends a program that prints more on one stream. Default 16 MiB. */
  readonly maxOutputBytes?: number;
}

export interface ProcessResult {
  readonly pid: number;
  readonly stdout: string;
  readonly stderr: string;
  /** 124 after a timeout, and null after any other signal. */
  readonly code: number | null;
  readonly signal: string | null;
  readonly killed: boolean;
  readonly termination: 'exit' | 'timeout' | 'no-output-timeout' | 'signal';
  readonly noOutputTimedOut: boolean;
  readonly outputLimitExceeded: boolean;
}

/**
 * Runs a program with no shell. It rejects only if the program cannot start. Past a limit the program is killed, though
 * not those that it started.
 */
export type RunCommand = (
  argv: readonly string[],
  timeoutMsOrOptions: number | ProcessOptions,
) => Promise<ProcessResult>;

/** `program` is a `Command` of the commander package. Name that type to use it: `CliRegistrar<Command>`. */
export type CliRegistrar<Program = unknown> = (ctx: {
  readonly program: Program;
  readonly parentPath: readonly string[];
  readonly config: Params;
  readonly workspaceDir: string;
  readonly logger: PluginLogger;
}) => unknown;

export interface CliOptions {
  /** The names of the commands that the registrar adds. */
  readonly commands?: readonly string[];
  readonly descriptors?: readonly { readonly name: string; readonly description?: string }[];
  /** The commands that they are nested in. */
  readonly parentPath?: readonly string[];
}

/** The handler is given Node's `IncomingMessage` and `ServerResponse`. Name those types to use them. */
export interface HttpRoute<Incoming = unknown, Outgoing = unknown> {
  readonly path: string;
  /**
   * `gateway` needs the operator's token. `plugin` needs none, except below `/api`, and leaves any check to the
   * handler. Such a route is left out unless the plugin's entry has `openRoutes: true`.
   */
  readonly auth: 'gateway' | 'plugin';
  /** Default `exact`. `prefix` is for the path and all below it. */
  readonly match?: 'exact' | 'prefix';
  /** `false` leaves the request to the next route. */
  readonly handler: (request: Incoming, response: Outgoing) => unknown;
}

export interface PluginRuntime {
  readonly version: string;
  readonly config: { readonly current: () => Params; readonly loadConfig: () => Params };
  readonly state: { readonly resolveStateDir: () => string };
  readonly logging: { readonly getChildLogger: () => PluginLogger };
  readonly system: {
    /** Gives the text to that session's next turn. */
    readonly enqueueSystemEvent: (text: string, options: { sessionKey: string }) => boolean;
    readonly runCommandWithTimeout: RunCommand;
  };
  /** Hears the `lifecycle`, `tool` and `assistant` streams. The text has passed the outbound hooks. */
  readonly events: { readonly onAgentEvent: (listener: (event: AgentStreamEvent) => unknown) => () => void };
}

/**
 * What a plugin that is loaded from a file gets: all that `hooks.use` gives, and OpenClaw's members. The file's default
 * export is a function of this, or an object with `register(api)`.
 *
 * Under the `turnstream` command, an error that is thrown from a plugin's timer or listener is logged, and turns go on.
 *
 * Unlike in OpenClaw:
 * - These are accepted and do nothing: `registerGatewayMethod`, `registerMemoryCapability`, skills, a route's
 *   `handleUpgrade`, a command's `continueAgent`, a tool's `onUpdate`, and an entry's `apiKey`, `env`, `llm` and
 *   `subagent`.
 * - These are absent, so a plugin that tests for them falls back: `registerContextEngine`, `registerProvider`,
 *   `registerChannel`, `runtime.llm` and `ctx.toolAuthority`.
 * - `onDiagnosticEvent` gets `model.usage` after each model call, without `costUsd` or `context.limit`.
 *
 * A plugin can also import these from `openclaw/plugin-sdk`, or any path below it. Any other name gets a warning.
 * - `definePluginEntry`, `emptyPluginConfigSchema`, `buildPluginConfigSchema`, `buildJsonPluginConfigSchema`
 * - `jsonResult`, `textResult`, `readStringParam`, `readNumberParam`, `readStringArrayParam`, `stringEnum`,
 *   `optionalStringEnum`
 * - `parseAgentSessionKey`, `isSubagentSessionKey`, `isCronSessionKey`, `DEFAULT_ACCOUNT_ID`
 * - `createSubsystemLogger`, `onDiagnosticEvent`, `runCommandWithTimeout`
 * - `sleep`, `isRecord`, `normalizeOptionalString`, `formatErrorMessage`
 */
export interface HostedPluginApi<Config = Params> extends PluginApi {
  readonly name: string;
  readonly version?: string;
  readonly description?: string;
  readonly source: string;
  readonly rootDir: string;
  readonly registrationMode: 'full';
  readonly logger: PluginLogger;
  /** Its own settings, with the defaults of its manifest's schema. */
  readonly pluginConfig: Config;
  /** A copy of the whole config, secrets included. */
  readonly config: Params;
  readonly runtime: PluginRuntime;
  /**
   * Each handler gets its own copy of the event, except a `final` one, whose event is frozen. Its `ctx` also has
   * `workspaceDir` (the workspace, or else the config's folder), `messageProvider` and `abortSignal`.
   */
  readonly on: <Name extends HookName>(
    name: Name,
    handler: NoInfer<HookHandler<Name>>,
    options?: OnOptions & { readonly eligibleTriggers?: readonly string[] },
  ) => () => void;
  /** Expands `~`, and resolves a relative path against the plugin's folder. */
  readonly resolvePath: (path: string) => string;
  /** Adds a tool in OpenClaw's form, or a factory of them. */
  readonly registerTool: (
    tool: OpenClawTool | ToolFactory | { readonly create: ToolFactory },
    options?: ToolOptions,
  ) => void;
  /** Adds a slash command in OpenClaw's form. */
  readonly registerCommand: (command: OpenClawCommand) => void;
  readonly registerService: (service: Service) => void;
  /**
   * Adds commands to `turnstream`, whose own keep their names. Such a command loads the plugins and starts no service,
   * and the process ends at most 2 s after its action.
   */
  readonly registerCli: <Program>(registrar: CliRegistrar<Program>, options?: CliOptions) => void;
  /** Adds a route to `turnstream serve`. The gateway's own come first, and then the one with the longest path. */
  readonly registerHttpRoute: <Incoming, Outgoing>(route: HttpRoute<Incoming, Outgoing>) => void;
  /** Listens to a `type:action` event, such as `command:new`. */
  readonly registerHook: (events: string | readonly string[], handler: InternalHandler) => void;
}
