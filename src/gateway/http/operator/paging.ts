import * as z from 'zod';
import { LARGEST_PAGE } from '../../queue/listings.js';

/** A store's cursor may hold a session key, and so anything. This form of it can be put in a URL as it is. */
export const cursorOf = (next: string | undefined): string | undefined =>
  next === undefined ? undefined : Buffer.from(JSON.stringify(next)).toString('base64url');

function unwrapped(cursor: string): unknown {
  try {
    return JSON.parse(Buffer.from(cursor, 'base64url').toString());
  } catch {
    return null;
  }
}

/** The query of a route that gives a page. */
export const pageQuery = z.strictObject({
  after: z.string().transform(unwrapped).pipe(z.string('must be the "next" of the page before')).optional(),
  limit: z.coerce.number().int().min(1).max(LARGEST_PAGE).default(100),
});
