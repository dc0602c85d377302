import { asyncScheduler, concat, map, mergeMap, NEVER, of, timer } from 'rxjs';
import { createAgent, createHooks, defaultTurn, memoryStore, textOf } from 'turnstream';
import { scriptedModel } from 'turnstream/testing';
import { expect } from 'vitest';
import { z } from 'zod';
import { recordingLogger } from '../support/logger.js';

export const text = (text: string) => ({ type: 'text', text }) as const;
export const STOP = { type: 'finish', stopReason: 'stop' } as const;
export const after = <Value>(ms: number, value?: Value) => timer(ms).pipe(map(() => value as Value));

/** A model's answer that takes `ms`. */
export const slowly = (ms: number, answer: string) => concat(after(ms, text(answer)), of(STOP));

/** A model's answer that begins, and never ends. */
export const stalling = (start = 'Half') => concat(of(text(start)), NEVER);

export const calling = (name: string, args: object = {}, more: object = {}) => ({
  toolCalls: [{ name, arguments: args }],
  ...more,
});

export const tool = (execute: (params: any, ctx: any) => unknown, more: object = {}) => ({
  description: 'A tool.',
  parameters: z.looseObject({}),
  execute,
  ...more,
});

export const throwing =
  (message = 'boom') =>
  () => {
    throw new Error(message);
  };

export const brief = (messages: readonly any[]) => messages.map((message) => `${message.role}: ${textOf(message)}`);

/** What a provider demands: each call is followed by exactly one result, in call order. */
export function expectValid(messages: readonly any[]) {
  let open: string[] = [];
  for (const message of messages) {
    if (message.role === 'toolResult') {
      expect(message.toolCallId).toBe(open.shift());
      continue;
    }
    expect(open).toEqual([]);
    if (message.role !== 'assistant') continue;
    expect(message.content).not.toEqual([]);
    open = message.content.filter(({ type }) => type === 'toolCall').map(({ id }) => id);
  }
  expect(open).toEqual([]);
}

/** An agent with counted ids and an `echo` tool, and a record of all that it does. */
export function rig(script: any = ['Hi'], { catchErrors, ...options }: any = {}) {
  const logger = recordingLogger();
  const hooks = options.hooks ?? createHooks({ logger, catchErrors });
  const model = Array.isArray(script) ? scriptedModel(script) : script;
  const store = options.store ?? memoryStore();
  const deliveries: any[] = [];
  const events: any[] = [];
  const ran: any[] = [];
  let ids = 0;
  const agent = createAgent({
    hooks,
    model,
    store,
    newId: () => `id${++ids}`,
    deliver: (message) => void deliveries.push(message),
    ...options,
    tools: { echo: tool((params) => (ran.push(params), params.say ?? 'echoed')), ...options.tools },
  });
  agent.events$.subscribe((event) => events.push({ ...event, at: asyncScheduler.now() }));
  const told = (type: string) => events.filter((event) => event.type === type);
  const stored = (sessionKey = 's') =>
    store.read(sessionKey).flatMap((entry) => (entry.type === 'message' ? [entry.message] : []));

  return {
    agent,
    hooks,
    logger,
    model,
    store,
    deliveries,
    events,
    ran,
    told,
    stored,
    send: (content = 'Hello', more: object = {}, sendOptions?: object) =>
      agent.send({ sessionKey: 's', content, ...more }, sendOptions),
    command: (content: string) => agent.send({ sessionKey: 's', content, commandAuthorized: true }),
    delivered: () => deliveries.map(({ content }) => content),
    shown: () => told('reply_delta').map(({ text }) => text),
    outcomes: () => told('turn_end').map(({ outcome }) => outcome),
    results: (sessionKey = 's') =>
      stored(sessionKey)
        .filter(({ role }) => role === 'toolResult')
        .map(textOf),
    /** Keeps what these points are told. */
    watch(...names: string[]) {
      const calls: { name: string; event: any; ctx: any }[] = [];
      for (const name of names) hooks.on(name, (event, ctx) => void calls.push({ name, event, ctx }));
      return calls;
    },
  };
}

/** A memory store whose every operation takes a few ticks. `before` may throw, or give a promise to wait for. */
export function slowStore(before: (operation: string, entry?: any) => unknown = () => undefined) {
  const inner = memoryStore();
  const log: string[] = [];
  const later = async (operation: string, work: () => any, entry?: unknown) => {
    await before(operation, entry);
    log.push(operation);
    return work();
  };
  return {
    log,
    read: inner.read,
    async open(sessionKey, { runId }) {
      const session = await later('open', () =>
        inner.open(sessionKey, { runId, signal: new AbortController().signal }),
      );
      return {
        entries: JSON.parse(JSON.stringify(session.entries)),
        append: (entry) => later('append', () => session.append(entry), entry),
        archive: () => later('archive', () => session.archive()),
        release: () => later('release', () => session.release()),
      };
    },
  };
}

/** Lets every pending promise run. */
export const settled = () => new Promise((resolve) => setImmediate(resolve));

/** The default turn with some of its stages replaced. */
export const replacing = (stages: (s: any) => object) => (s) => defaultTurn({ ...s, ...stages(s) });

/** Operators with a source of their own, so that a `retry` or a `catchError` among them covers them alone. */
export const alone = (...operators) => mergeMap((turn) => of(turn).pipe(...(operators as [])));
