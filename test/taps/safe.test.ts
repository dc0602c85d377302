import { trace } from '@opentelemetry/api';
import { Registry } from 'prom-client';
import { createAgent, createHooks } from 'turnstream';
import { createInspector } from 'turnstream/node';
import { countIn, logTo, metrics, sink, traceTo } from 'turnstream/taps';
import { demoModel, marbles, scriptedModel, testTurn } from 'turnstream/testing';
import { describe, expect, it, vi } from 'vitest';
import { recordingLogger } from '../support/logger.js';

function watched() {
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  return { logger, both: { agent: createAgent({ hooks, model: demoModel }), hooks } };
}

const levels = (log) => ({ debug: log, info: log, warn: log, error: log });
const HELLO = { sessionKey: 's', content: 'Hi' };

describe.each([
  ['throws', () => JSON.parse('Down')],
  ['rejects', () => Promise.reject(new Error('Down'))],
])('a callback that %s is logged, and the turn goes on', (_, fail) => {
  it.each([
    ['the logger of logTo', (both) => void logTo(levels(fail), both)],
    ['a subscriber to metrics', (both) => void metrics(both).subscribe(fail)],
    ['a subscriber to a sink', ({ agent }) => void agent.events$.pipe(sink(fail)).subscribe(fail)],
    ['onEvent', () => ({ onEvent: fail })],
  ])('as %s', async (_, attach) => {
    const { logger, both } = watched();
    expect((await both.agent.send(HELLO, attach(both))).status).toBe('replied');
    await both.agent.close();
    await vi.waitFor(() => expect([...logger.errors, ...logger.warnings].join()).toContain('Down'));
  });
});

const quiet = levels(() => undefined);

it.each<[string, (both: any) => unknown]>([
  ['Did you mean "includeText"?', (both) => logTo(quiet, both, { includetext: true } as never)],
  ['includeText', (both) => logTo(quiet, both, { includeText: 'false' } as never)],
  ['The logger of logTo', (both) => logTo({ warn: quiet.warn } as never, both)],
  ['Did you mean "windowMs"?', (both) => metrics(both, { windowMS: 5 } as never)],
  ['windowMs', (both) => metrics(both, { windowMs: 0 })],
  ['hooks: Give', ({ agent, hooks }) => countIn(new Registry(), { agent, hook: hooks } as never)],
  ['agent', ({ hooks }) => traceTo(trace.getTracer('test'), { hooks } as never)],
  ['Did you mean "capacity"?', () => sink(quiet.info, { capacty: 1 } as never)],
  ['capacity', () => sink(quiet.info, { capacity: NaN })],
  ['Give a function', () => sink({} as never)],
  ['Did you mean "capturePayloads"?', (both) => createInspector({ ...both, capturePayload: true })],
  ...[0, 1.5, NaN].map((maxRuns): any => ['maxRuns', (both) => createInspector({ ...both, maxRuns })]),
  ['capturePayloads', (both) => createInspector({ ...both, capturePayloads: 'false' })],
  ['Did you mean "signal"?', () => testTurn('Hi', { singal: AbortSignal.abort() } as never)],
  ['Did you mean "toolCalls"?', () => scriptedModel([{ toolcalls: [] } as never])],
  ['toolCalls[0].args', () => scriptedModel([{ toolCalls: [{ name: 'look', args: {} }] } as never])],
  ['Give a list', () => scriptedModel('Hello' as never)],
])('refuses a wrong option (%#): %s', (words, make) => {
  expect(() => make(watched().both)).toThrow(words);
});

it('fails an async test in marbles, and leaves no rejection behind', () => {
  expect(() => marbles(() => Promise.reject(new Error('Down')))).toThrow('marblesAsync');
});
