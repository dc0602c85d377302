import { readFile } from 'node:fs/promises';
import JSON5 from 'json5';
import { messageOf } from '../../errors/errors.js';
import { decodeText } from '../../http/decode-text.js';
import { UserError } from '../../errors/user-error.js';

/** `absent` answers for a file that is not there. */
export async function readJson5(file: string, absent: () => unknown): Promise<unknown> {
  const text = await read(file);
  return text === undefined ? absent() : parse(file, text);
}

async function read(file: string): Promise<string | undefined> {
  try {
    return decodeText(await readFile(file), { name: 'It' });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') return undefined;
    throw new UserError(`${file}: ${code ? 'It cannot be read: ' : ''}${messageOf(error)}`, { cause: error });
  }
}

function parse(file: string, text: string): unknown {
  try {
    return JSON5.parse(text);
  } catch (error) {
    const { lineNumber, columnNumber } = error as { lineNumber: number; columnNumber: number };
    const found = messageOf(error).replace(/^JSON5: | at \d+:\d+$/g, '');
    throw new UserError(
      `${file}:${lineNumber}:${columnNumber}: This is not JSON5 (${found}). Look for a missing comma, quote or bracket`,
    );
  }
}
