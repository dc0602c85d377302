import { z } from 'zod';

export const inspectorConfig = z.looseObject({});
