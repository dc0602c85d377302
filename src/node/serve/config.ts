import { z } from 'zod';

/** The top-level keys that only `serve` reads. */
export const serveConfig = { gateway: z.looseObject({}).optional() };
