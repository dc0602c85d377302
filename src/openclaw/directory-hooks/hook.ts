import { catalog } from '../../hooks/catalog.js';
import type { Rules } from '../../hooks/point.js';
import type { HookEntry } from '../config.js';
import type { Refusal } from '../host/permissions.js';
import type { Manifest } from './manifest.js';

export type Source = 'bundled' | 'plugin' | 'extra' | 'managed' | 'workspace';

/** A hook as it was found. None of its code has been imported. */
export interface FoundHook {
  readonly manifest: Manifest;
  readonly source: Source;
  /** Its HOOK.md and its module. A bundled hook has neither. */
  readonly file?: string;
  readonly handlerFile?: string;
  /** Why it cannot load. */
  readonly error?: string;
  /** Why some of the events that it lists are left out of its manifest. */
  readonly warnings?: readonly string[];
  /** The same for events that are misspelt. */
  readonly slips?: readonly string[];
  /** A permission that its plugin lacks. */
  readonly refused?: Refusal;
  /** What its plugin's entry says, which holds unless its own does. */
  readonly inherited?: Pick<HookEntry, 'optional' | 'onError'>;
  /** A bundled hook's code. */
  readonly handler?: unknown;
}

/** Undefined for an event that is no point. */
export const rulesOf = (event: string): Rules | undefined =>
  Object.hasOwn(catalog, event) ? (catalog as Record<string, Rules>)[event] : undefined;

/** The name of its entry in the config. */
export const keyOf = ({ manifest }: FoundHook): string => manifest.hookKey ?? manifest.name;
