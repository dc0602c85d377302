import { z } from 'zod';

export const mcpServersConfig = z.looseObject({});
