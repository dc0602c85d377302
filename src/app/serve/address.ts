// A gateway locks the inbox in its state folder, so it leaves its address there for the commands that need the inbox.
import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from '../../../operators/types.js';
import { messageOf } from '../../errors/errors.js';
import { codeOf, PRIVATE_FILE } from '../../storage/files.js';
import type { LoadedConfig } from '../config/load.js';

/** A server that listens on every address is reached on loopback. */
const LOOPBACK: Readonly<Record<string, string>> = { '0.0.0.0': '127.0.0.1', '[::]': '[::1]' };

const fileOf = ({ stateDir }: LoadedConfig): string => join(stateDir, 'gateway-address');

export function publishAddress(loaded: LoadedConfig, listening: string, logger: Logger): void {
  if (loaded.config.databaseUrl !== undefined) return;
  const file = fileOf(loaded);
  try {
    const url = new URL(listening);
    url.hostname = LOOPBACK[url.hostname] ?? url.hostname;
    writeFileSync(`${file}.new`, `${url.origin}\n`, PRIVATE_FILE);
    renameSync(`${file}.new`, file);
  } catch (error) {
    // A full disk is no reason not to start.
    logger.warn(`The commands runs and sessions will not find this gateway: ${messageOf(error)}`);
  }
}

export function withdrawAddress(loaded: LoadedConfig): void {
  if (loaded.config.databaseUrl === undefined) rmSync(fileOf(loaded), { force: true });
}

/** It means something only while the inbox is locked. */
export function publishedAddress(loaded: LoadedConfig): string | undefined {
  try {
    return readFileSync(fileOf(loaded), 'utf8').trim();
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}
