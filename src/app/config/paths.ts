import { homedir } from 'node:os';
import { resolve } from 'node:path';

/** A path as a config has it, where `~` is the home folder. */
export const resolvePath = (path: string, from: string): string =>
  resolve(
    from,
    path.replace(/^~(?=$|[\\/])/, () => homedir()),
  );
