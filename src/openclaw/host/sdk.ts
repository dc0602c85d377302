// What stands in for `openclaw/plugin-sdk`.
import { firstValueFrom, timer } from 'rxjs';
import type { Logger } from '../../../operators/types.js';
import { messageOf } from '../../errors/errors.js';
import type { Params } from '../../messages/messages.js';
import type { Usage } from '../../messages/usage.js';
import type { PluginLogger } from './types.js';

function show(part: unknown): string {
  if (part instanceof Error) return String(part);
  try {
    return typeof part === 'object' ? JSON.stringify(part) : messageOf(part);
  } catch {
    return '[unprintable]';
  }
}

export function pluginLogger(logger: Logger, name: string): PluginLogger {
  const at =
    (level: keyof PluginLogger) =>
    (...parts: unknown[]): void => {
      const line = parts.map(show).join(' ');
      // Many plugins put their name in front themselves.
      logger[level]?.(line.startsWith(`[${name}]`) || line.startsWith(`${name}:`) ? line : `[${name}] ${line}`);
    };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

interface ReadOptions {
  readonly required?: boolean;
  readonly label?: string;
  readonly trim?: boolean;
  readonly allowEmpty?: boolean;
  readonly integer?: boolean;
  readonly positiveInteger?: boolean;
  readonly nonNegativeInteger?: boolean;
  /** Text must be a number and nothing more. */
  readonly strict?: boolean;
}

/** A reader of one argument of a tool call. Models also write `maxResults` as `max_results`. */
const reader =
  <Value>(read: (given: unknown, options: ReadOptions) => Value | undefined) =>
  (params: Params, key: string, options: ReadOptions = {}): Value | undefined => {
    const snakeCase = key.replace(/(?<=[a-z\d])(?=[A-Z])/g, '_').toLowerCase();
    const value = read(params[key] ?? params[snakeCase], options);
    if (value === undefined && options.required) throw new TypeError(`${options.label ?? key} required`);
    return value;
  };

function asText(given: unknown, { trim = true, allowEmpty }: ReadOptions = {}): string | undefined {
  if (typeof given !== 'string') return undefined;
  const text = trim ? given.trim() : given;
  return text || allowEmpty ? text : undefined;
}

function asNumber(given: unknown, options: ReadOptions): number | undefined {
  const { strict, integer, positiveInteger, nonNegativeInteger } = options;
  const text = asText(given);
  const value = text === undefined ? given : (strict ? Number : parseFloat)(text);
  if (typeof value !== 'number' || !Number.isFinite(value)) return undefined;
  if (!positiveInteger && !nonNegativeInteger) return integer ? Math.trunc(value) : value;
  return Number.isSafeInteger(value) && value >= (positiveInteger ? 1 : 0) ? value : undefined;
}

function asTexts(given: unknown): string[] | undefined {
  const texts = [given].flat().flatMap((item) => asText(item) ?? []);
  return texts.length > 0 ? texts : undefined;
}

const textResult = (text: string, details?: unknown): object => ({ content: [{ type: 'text', text }], details });

const stringEnum = (values: readonly string[] | Record<string, string>, more?: object): object => ({
  type: 'string',
  enum: Object.values(values),
  ...more,
});

/** `Type.Object` leaves a property out of `required` by a mark, which is a symbol before TypeBox 1 and a name since. */
const optional = (schema: object): object =>
  Object.defineProperty({ ...schema, [Symbol.for('TypeBox.Optional')]: 'Optional' }, '~optional', { value: true });

function parseAgentSessionKey(key: string | null | undefined): { agentId: string; rest: string } | null {
  const [, agentId, rest] = /^agent:([^:]+):([^:].*)$/is.exec(key?.trim() ?? '') ?? [];
  return agentId && rest ? { agentId, rest } : null;
}

const isSessionOf =
  (kind: string) =>
  (key: string | null | undefined): boolean =>
    parseAgentSessionKey(key)?.rest.startsWith(`${kind}:`) ?? false;

export const SDK_HELPERS = {
  DEFAULT_ACCOUNT_ID: 'default',
  definePluginEntry: (definition: unknown): unknown => definition,
  // The manifest's schema is the one that a config is checked against, so these are only carried.
  emptyPluginConfigSchema: (): object => ({
    jsonSchema: { type: 'object', additionalProperties: false, properties: {} },
  }),
  buildJsonPluginConfigSchema: (jsonSchema: object, options?: object): object => ({ jsonSchema, ...options }),
  buildPluginConfigSchema: (schema: { safeParse(value: unknown): unknown }, options?: object): object => ({
    safeParse: (value: unknown) => schema.safeParse(value),
    ...options,
  }),
  textResult,
  jsonResult: (payload: unknown): object => textResult(JSON.stringify(payload, null, 2), payload),
  readStringParam: reader(asText),
  readNumberParam: reader(asNumber),
  readStringArrayParam: reader(asTexts),
  stringEnum,
  optionalStringEnum: (...given: Parameters<typeof stringEnum>): object => optional(stringEnum(...given)),
  parseAgentSessionKey,
  isSubagentSessionKey: isSessionOf('subagent'),
  isCronSessionKey: isSessionOf('cron'),
  normalizeOptionalString: (given: unknown): string | undefined => asText(given),
  isRecord: (given: unknown): boolean => typeof given === 'object' && given !== null && !Array.isArray(given),
  formatErrorMessage: messageOf,
  sleep: async (ms: number): Promise<void> => void (await firstValueFrom(timer(ms))),
};

/** One model call's usage. There is no `costUsd`, as prices are not known here. */
export interface DiagnosticEvent {
  readonly type: 'model.usage';
  readonly ts: number;
  readonly sessionKey: string;
  readonly provider: string;
  readonly model: string;
  readonly usage: Usage;
  readonly context: { readonly used: number };
  readonly durationMs: number;
}

export type OnDiagnosticEvent = (listener: (event: DiagnosticEvent) => unknown) => () => void;

/** The paths that are ours even where OpenClaw itself is installed, since they reach into the host. */
export const SDK_PATHS = ['', '/core', '/plugin-entry', '/runtime-env', '/diagnostic-runtime'].map(
  (path) => `openclaw/plugin-sdk${path}`,
);

/** What `openclaw/plugin-sdk` and each of its subpaths export. */
export function sdkExports(logger: Logger): object {
  const createSubsystemLogger = (name: string): object => ({
    ...pluginLogger(logger, name),
    child: (part: string) => createSubsystemLogger(`${name}/${part}`),
  });
  return { ...SDK_HELPERS, createSubsystemLogger };
}
