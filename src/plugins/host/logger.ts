import type { Logger } from '../../../operators/types.js';

/** All four levels are there, and take further arguments as `console.log` does. */
export type PluginLogger = Record<'debug' | 'info' | 'warn' | 'error', (...parts: unknown[]) => void>;

function show(part: unknown): string {
  if (typeof part !== 'object' || part instanceof Error) return String(part);
  try {
    return JSON.stringify(part);
  } catch {
    return '[unprintable]';
  }
}

export function pluginLogger(logger: Logger, name: string): PluginLogger {
  const at =
    (level: keyof PluginLogger) =>
    (...parts: unknown[]): void =>
      logger[level]?.(`[${name}] ${parts.map(show).join(' ')}`);
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
