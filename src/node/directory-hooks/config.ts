import { z } from 'zod';

export const directoryHooksConfig = z.looseObject({});
