import * as z from 'zod';
import type { Problem } from '../../messages/options.js';
import { UserError } from '../../errors/user-error.js';

/** One error for all that is wrong with a config: a line each, with the file, the key's path and the fix. */
export const configError = (file: string, problems: readonly Problem[]): UserError =>
  new UserError(
    problems.map(({ path, message }) => [file, z.core.toDotPath(path), message].filter(Boolean).join(': ')).join('\n'),
  );
