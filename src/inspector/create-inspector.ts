import type { Mount } from '../gateway/http/mount.js';
import { Journal, type InspectorOptions } from './journal.js';
import { inspectorMounts, type PageFiles } from './mounts.js';
import { checkOptions } from '../messages/options.js';
import { watchedSchema } from '../taps/watched.js';
import { inspectorConfig } from './config.js';

export interface Inspector {
  /** For the gateway, which serves the page at `/inspector` and its data under the operator's token. */
  readonly mounts: readonly Mount[];
  /** Stops watching. */
  close(): void;
}

const schema = inspectorConfig.omit({ enabled: true }).extend(watchedSchema.shape);

let files: Promise<PageFiles> | undefined;

/** Loaded when a browser first asks. */
const page = (): Promise<PageFiles> => (files ??= import('./page-files.js').then(({ pageFiles }) => pageFiles()));

/** Watches an agent from now on, and gives the routes of the inspector's page. */
export function createInspector(options: InspectorOptions): Inspector {
  checkOptions('createInspector', schema, options);
  const journal = new Journal(options);
  return { mounts: inspectorMounts(journal, page), close: () => journal.close() };
}
