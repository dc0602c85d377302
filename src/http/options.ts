// `fetch` refuses these values too, but with an error that quotes them, and they are often secrets.
import * as z from 'zod';

export const httpUrl = (example: string): z.ZodType<string> =>
  z
    .url({ protocol: /^https?$/, error: `Give an http or https URL, such as "${example}"`, abort: true })
    .refine((url) => {
      const { username, password } = new URL(url);
      return !username && !password;
    }, 'Take the user name and password out of it, and send them in "headers"');

/** A line break at its end, as a secret read from a file has, is dropped. */
export const headerValue = z
  .string()
  .trim()
  .regex(/^[\t -~]*$/, 'Give one line of ASCII text');

export const httpHeaders = z.record(z.string(), headerValue);
