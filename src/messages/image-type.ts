/** Each format's first bytes, as they read in base64. */
const STARTS = [
  ['image/png', /^iVBORw0KGg/],
  ['image/jpeg', /^\/9j\//],
  ['image/gif', /^R0lGOD/],
  ['image/webp', /^UklGR.{7}RUJQ/],
] as const;

/** The type of an image in base64, by its first bytes, if it is of a kind that models take. */
export const imageTypeOf = (data: string): string | undefined => STARTS.find(([, start]) => start.test(data))?.[0];
