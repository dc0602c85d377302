// The SDK makes a plain result of a tool's error, and of an MCP server's. Guards must not take such a call for done.
import {
  getCurrentSpan,
  getCurrentTrace,
  MultiTracingProcessor,
  NoopSpan,
  NoopTrace,
  withTraceContext,
  type MCPServer,
} from '@openai/agents-core';
import { callers, type Caller } from '../run.js';

/** The object with some methods replaced. Its own keep their `this`, which private fields need. */
const overlaid = <Target extends object>(target: Target, methods: Partial<Target>): Target =>
  new Proxy(target, {
    get(_, key) {
      const value: unknown = Reflect.get(Object.hasOwn(methods, key) ? methods : target, key);
      return typeof value === 'function' ? (value.bind(target) as unknown) : value;
    },
    set: (_, key, value) => Reflect.set(target, key, value),
  });

/**
 * Runs a tool as `caller`. Only the current span is told of an error that the tool's `errorFunction` answers for, and
 * it is told even if tracing is off. `withholds` keeps the raw error off that span.
 */
export function invokeAs(caller: Caller, withholds: boolean, invoke: () => Promise<unknown>): Promise<unknown> {
  const own = getCurrentSpan() ?? new NoopSpan({ type: 'custom', name: '', data: {} }, new MultiTracingProcessor());
  const span = overlaid(own, {
    setError(error) {
      if (callers.getStore() === caller && error.data?.tool_name !== undefined) caller.failed = true;
      own.setError(withholds ? { message: error.message } : error);
    },
  });
  return callers.run(caller, () => withTraceContext({ trace: getCurrentTrace() ?? new NoopTrace(), span }, invoke));
}

function noted<Result>(result: Result): Result {
  const caller = callers.getStore();
  if (caller && (result as { readonly isError?: unknown }).isError === true) caller.failed = true;
  return result;
}

/** The server, which tells the call under way of a result that has `isError`. */
export function watched(server: MCPServer): MCPServer {
  const whole = server.callToolResult?.bind(server);
  return overlaid(server, {
    callTool: async (...call) => noted(await server.callTool(...call)),
    ...(whole && { callToolResult: async (...call) => noted(await whole(...call)) }),
  });
}
