import { nodeModule } from '../../async/node-module.js';

/** Node's names for work that ends in real time. Writes to a stream are left out, so that a test may log. */
const KINDS: readonly (readonly [RegExp, string])[] = [
  [/^FSREQ/, 'the file system'],
  [/^(TCPCONNECTWRAP|PIPECONNECTWRAP|GETADDRINFOREQWRAP|QUERYWRAP|HTTPCLIENTREQUEST)$/, 'the network'],
  [/^(PROCESSWRAP|WORKER)$/, 'another process or thread'],
];

export interface RealWorkWatch {
  /** Only what `work` starts, at once or later, is watched. A test runner has I/O of its own. */
  run<Value>(work: () => Value): Value;
  stop(): void;
}

/** Tells of real I/O, which virtual time would overtake, so that a deadline passes that never would. Node only. */
export function watchRealWork(tell: (kind: string) => void): RealWorkWatch {
  const hooks = nodeModule('node:async_hooks');
  if (!hooks) return { run: (work) => work(), stop: () => undefined };
  const inTest = new hooks.AsyncLocalStorage<true>();
  const hook = hooks.createHook({
    init(_id, type) {
      const kind = type !== 'PROMISE' && inTest.getStore() && KINDS.find(([pattern]) => pattern.test(type));
      if (kind) tell(kind[1]);
    },
  });
  hook.enable();
  return {
    run: (work) => inTest.run(true, work),
    stop() {
      hook.disable();
      inTest.disable();
    },
  };
}

/**
 * `next()` resolves in a new task of the real event loop, and so after every promise that can settle has. It uses a
 * message, since a test runner may have faked the timers.
 */
export function realTasks(): { next(): Promise<unknown>; close(): void } {
  const { port1, port2 } = new (nodeModule('node:worker_threads') ?? globalThis).MessageChannel();
  return {
    next: () =>
      new Promise((resolve) => {
        port1.onmessage = resolve;
        port2.postMessage(0);
      }),
    close: () => port1.close(),
  };
}
