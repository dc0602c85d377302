import type { Mount } from '../mount.js';
import { approvalRoutes } from './approvals.js';
import { messageRoutes, type MessageOptions } from './messages.js';
import { apiMount, type RouteContext } from './route.js';
import { runRoutes } from './runs.js';
import { sessionRoutes } from './sessions.js';

/** The operator's routes. Whoever serves them checks the token. */
export const operatorMount = (options: RouteContext & MessageOptions): Mount =>
  apiMount([...messageRoutes(options), ...runRoutes(options), ...approvalRoutes(options), ...sessionRoutes(options)]);
