import type { FileBlock, ImageBlock } from '../../messages/messages.js';

/** Each format's first bytes, as they read in base64. */
const STARTS = [
  ['image/png', /^iVBORw0KGg/],
  ['image/jpeg', /^\/9j\//],
  ['image/gif', /^R0lGOD/],
  ['image/webp', /^UklGR.{7}RUJQ/],
] as const;

/** Anthropic refuses an image whose label is not what its bytes say. */
export const mediaTypeOf = ({ data, mimeType }: ImageBlock | FileBlock): string =>
  STARTS.find(([, start]) => start.test(data))?.[0] ?? mimeType;
