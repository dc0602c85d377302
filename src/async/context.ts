import type { Signalled } from './types.js';

export function isPlain(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return Array.isArray(value) || prototype === Object.prototype || prototype === null;
}

/** Copies the plain objects and arrays in a caller's metadata. Anything else, such as a database handle, is shared. */
export function copyMetadata<Value>(value: Value, freeze = false, copies = new Map<unknown, unknown>()): Value {
  if (!isPlain(value)) return value;
  if (copies.has(value)) return copies.get(value) as Value;
  const copy = (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>;
  copies.set(value, copy);
  for (const key of Object.keys(copy)) copy[key] = copyMetadata(copy[key], freeze, copies);
  return (freeze ? Object.freeze(copy) : copy) as Value;
}

/** A context for one callee: what it writes there, or in the metadata, reaches nobody else. */
export function ownContext<Context extends object>(context: Context): Context {
  const own: Context & { metadata?: unknown } = { ...context };
  if (own.metadata) own.metadata = copyMetadata(own.metadata);
  return own;
}

/** Work with a signal of its own, which is made only if it is read: few do, and it costs more than a whole call. */
export abstract class Cancellable implements Signalled, ProxyHandler<object> {
  abstract get signal(): AbortSignal;

  /**
   * `ownContext` with this signal. `context` needs a `signal` key, so that a spread of the result keeps the signal.
   * A getter would do the same as the proxy, at twenty times the cost.
   */
  contextFrom<Context extends { readonly signal: unknown }>(context: Context): Omit<Context, 'signal'> & Signalled {
    return new Proxy(ownContext(context), this) as Omit<Context, 'signal'> & Signalled;
  }

  /** The proxy's trap. */
  get(context: object, key: string | symbol): unknown {
    return key === 'signal' ? this.signal : Reflect.get(context, key);
  }
}
