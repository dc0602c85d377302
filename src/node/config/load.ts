import type { Config } from './schema.js';

export interface LoadedConfig {
  readonly config: Config;
  /** Absolute. The file need not exist, if it is the default one. */
  readonly configFile: string;
  /** The config file's folder, which its paths are relative to. */
  readonly baseDir: string;
  /** Absolute. It is made only when something is written. */
  readonly stateDir: string;
}
