// The mark is what the model reads in place of a match. It must never go back out through a tool, over the real value.
import type { Params } from '../../messages/messages.js';
import type { ToolCallResult } from '../../hooks/results.js';
import { decoded } from '../text/encodings.js';
import { stringsIn } from '../text/encodings.js';

export const DEFAULT_MARK = '[redacted]';
const SHORTEST_MARK = 3;

/** An empty replacement leaves nothing to look for, and one such as `#` is in too many honest calls. */
export const markFor = (replacement: string): string =>
  Array.from(decoded(replacement).trim()).length < SHORTEST_MARK ? DEFAULT_MARK : replacement;

/** In a form's data a plus is a space. */
const reading = (text: string): string => decoded(text).replaceAll('+', ' ');

/** Gives the guard that refuses a call with the mark in it. The default counts too, since a transcript may hold it. */
export function refusingMark(mark: string): (call: { readonly params: Params }) => ToolCallResult | undefined {
  const marks = [...new Set([mark.trim(), DEFAULT_MARK])].map((written) => ({ written, read: reading(written) }));
  return ({ params }) => {
    for (const text of stringsIn(params)) {
      const meant = reading(text);
      const found = marks.find(({ written, read }) => text.includes(written) || meant.includes(read));
      if (!found) continue;
      const blockReason =
        `The call did not run: its arguments hold "${found.written}", which stands for a value that is hidden from you. ` +
        'The tool would get that text, and not the value. Do not guess the value, and do not write the text back without it. ' +
        'Change only the parts around it if a tool can do that, or else tell the user.';
      return { block: true, blockReason };
    }
    return undefined;
  };
}
