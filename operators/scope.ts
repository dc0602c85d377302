import type { Signalled } from './types.js';

/** Work with a signal of its own, which is made only if it is read: that costs more than the rest of a call. */
export abstract class Scope implements Signalled, ProxyHandler<object> {
  abstract get signal(): AbortSignal;

  /**
   * `context` with this signal in place of its own `signal` key, which a spread of the view needs. Nothing is copied.
   * A getter in a literal would do the same, but V8 keeps those, and all that they close over, until a full collection.
   */
  view<Context extends { readonly signal: unknown }>(context: Context): Omit<Context, 'signal'> & Signalled {
    return new Proxy(context, this) as Omit<Context, 'signal'> & Signalled;
  }

  /** The view's trap. */
  get(context: object, key: string | symbol): unknown {
    return key === 'signal' ? this.signal : Reflect.get(context, key);
  }
}
