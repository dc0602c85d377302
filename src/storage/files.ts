import { mkdirSync, readFileSync, unlinkSync, writeFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve, sep } from 'node:path';

export const PRIVATE_FILE = { mode: 0o600 } as const;
export const PRIVATE_FOLDER = { mode: 0o700, recursive: true } as const;

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

export function remove(file: string): void {
  try {
    unlinkSync(file);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
  }
}

/** The names in a folder, which may not have been made yet. */
export async function namesIn(dir: string): Promise<string[]> {
  try {
    return await readdir(dir);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return [];
    throw error;
  }
}

/** A path as a config has it, where `~` is the home folder. */
export const resolvePath = (path: string, from: string): string =>
  resolve(
    from,
    path.replace(/^~(?=$|[\\/])/, () => homedir()),
  );

const IGNORE_ALL = '# turnstream keeps conversations and secrets here.\n*\n';

/** Whether it lies in a folder that we have hidden. One `.gitignore` for each subfolder would be litter. */
function isHidden(dir: string): boolean {
  const parent = dirname(dir);
  if (parent === dir) return false;
  try {
    if (readFileSync(join(parent, '.gitignore'), 'utf8') === IGNORE_ALL) return true;
  } catch {
    // It has none that we could have written.
  }
  return isHidden(parent);
}

/** One that is there already is the user's word on the matter. */
function ignoreInGit(dir: string): void {
  try {
    writeFileSync(join(dir, '.gitignore'), IGNORE_ALL, { flag: 'wx' });
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
}

/** Makes a folder that only its owner can read, and that git ignores. One that exists is the user's, and stays as it is. */
export function makePrivateFolder(dir: string): void {
  const outermost = mkdirSync(dir, PRIVATE_FOLDER);
  if (outermost !== undefined && !isHidden(resolve(outermost))) ignoreInGit(outermost);
}

/** For a command that writes state. The state folder is ours also if it exists, unless the config lies inside it. */
export function makeStateFolder({ stateDir, baseDir }: { readonly stateDir: string; readonly baseDir: string }): void {
  try {
    mkdirSync(stateDir, PRIVATE_FOLDER);
    if (!`${baseDir}${sep}`.startsWith(join(stateDir, sep))) ignoreInGit(stateDir);
  } catch {
    // Then nothing else can be written there either, and whoever tries says what it is that failed.
  }
}
