import { z } from 'zod';

export const webhooksConfig = z.strictObject({});
