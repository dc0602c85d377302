import { messageOf } from '../../errors/errors.js';
import type { Logger } from '../../../operators/types.js';

/** All four levels are there, and take further arguments as `console.log` does. */
export type PluginLogger = Record<'debug' | 'info' | 'warn' | 'error', (...parts: unknown[]) => void>;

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
