import { z } from 'zod';

export const pluginsConfig = z.looseObject({});
