// Node's own `TextDecoder` misreads Windows-1252. This entry is the library's own on Node, and the built-in one in a browser.
import { getBOMEncoding, normalizeEncoding, TextDecoder } from '@exodus/bytes/encoding-browser.js';

export interface TextSource {
  /** What an error calls the bytes: a path, or words such as `the body`. */
  readonly name: string;
  /** A label of the Encoding Standard, such as `windows-1252`. */
  readonly charset?: string | undefined;
}

/**
 * The one place where bytes from outside become text: by their byte order mark, else by `charset`, else as UTF-8.
 * Throws if they do not fit, since a guess or a replacement character would change the text in silence.
 */
export function decodeText(bytes: Uint8Array | ArrayBuffer, { name, charset = 'utf-8' }: TextSource): string {
  const encoding = getBOMEncoding(bytes) ?? normalizeEncoding(charset);
  if (encoding === null || encoding === 'replacement')
    throw new Error(`${name} has the charset ${JSON.stringify(charset)}, which is not known. Convert it to UTF-8`);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error(`${name} is not valid ${encoding.toUpperCase()} text. Convert it to UTF-8`, { cause });
  }
}
