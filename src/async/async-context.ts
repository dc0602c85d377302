import { nodeModule } from './node-module.js';

/** Runs a callback in the `AsyncLocalStorage` context in which it was captured. */
export interface AsyncContext {
  runInAsyncScope<Value>(callback: () => Value): Value;
}

const { AsyncResource } = nodeModule('node:async_hooks') ?? {};

const NO_CONTEXT: AsyncContext = { runInAsyncScope: (callback) => callback() };

/**
 * A promise resumes in the context that awaited it. A queue or an observable resumes in that of whoever woke it, who
 * may be another user, so whatever waits on one of those captures its own first.
 */
export const captureContext = (): AsyncContext => (AsyncResource ? new AsyncResource('turnstream') : NO_CONTEXT);
