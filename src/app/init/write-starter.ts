import { lstatSync, mkdirSync, writeFileSync } from 'node:fs';
import { UserError } from '../../errors/user-error.js';
import { STARTER } from './starter.js';

/** Writes the starter into the current folder and gives its paths. The files need each other, so it is all or none. */
export function writeStarter(): string[] {
  const paths = Object.keys(STARTER);
  // `existsSync` would miss a link whose target is gone.
  const taken = paths.filter((path) => lstatSync(path, { throwIfNoEntry: false }));
  if (taken.length > 0) {
    throw new UserError(
      `Nothing was written, because this folder already has ${taken.join(', ')}. Run init in another folder, and copy what you need.`,
    );
  }
  mkdirSync('plugins', { recursive: true });
  for (const [path, text] of Object.entries(STARTER)) writeFileSync(path, text, { flag: 'wx' });
  return paths;
}
