import type { Logger } from '../../../operators/types.js';
import type { Usage } from '../../messages/usage.js';
import { pluginLogger } from './logger.js';
import { SDK_HELPERS } from './sdk-helpers.js';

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
