import { z } from 'zod';

export const recordingConfig = z.looseObject({});
