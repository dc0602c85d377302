// Misspelt names, input without a bound, and callbacks that fail.
import { finalize, lastValueFrom, of, toArray } from 'rxjs';
import { createHooks, flagVeto, modifyingPoint, voidPoint } from 'turnstream';
import { mergeLastDefined, modifyingHook } from 'turnstream/operators';
import { toolPolicy } from 'turnstream/plugins';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { recordingLogger } from '../support/logger.js';
import { calling, rig, settled, throwing, tool } from './rig.js';

const rejecting = () => Promise.reject(new Error('boom'));
const result = z.object({ block: z.boolean().optional() });

describe('a misspelt name is an error that gives the right one', () => {
  it.each([
    ['hooks', () => rig([], { hook: createHooks() })],
    ['systemPrompt', () => rig([], { agents: { other: { systemPromt: '' } } })],
    ['resultToParent', () => rig([], { subagents: { resultsToParent: true } })],
    ['needsApproval', () => rig([], { tools: { pay: tool(() => 1, { needApproval: true }) } })],
    ['needsApproval', () => rig([], { tools: { pay: tool(() => 1, { requireApproval: true }) } })],
    ['toolsAllow', () => rig().send('Hi', { toolAllow: [] })],
    ['mimeType', () => rig().send('Hi', { files: [{ data: 'AA==', mediaType: 'application/pdf' }] })],
    ['signal', () => rig().send('Hi', {}, { singal: undefined })],
    ['willRetry', () => rig().send('Hi', {}, { job: { wilRetry: () => true } })],
    ['before_tool_call', () => createHooks().on('before_tool', () => undefined)],
    ['catchErrors', () => createHooks({ catchError: false })],
    ['veto', () => createHooks({ points: { own: modifyingPoint({ result, vetoe: flagVeto('block') }) } })],
    ['replace', () => createHooks().use(() => undefined, { replaces: () => undefined })],
    ['context', () => createHooks().stage('message_sent', { contxt: () => ({}) })],
    ['until', () => modifyingHook([], { untill: () => true })],
    ['onError', () => modifyingHook([{ handler: () => undefined, onErorr: 'skip' }])],
  ])('%s', async (name, mistake) => {
    await expect(async () => mistake()).rejects.toThrow(`Did you mean "${name}"?`);
  });
});

describe.each([
  [
    'a matcher',
    (name, options?) => (api) => api.on('before_tool_call', () => ({ block: true }), { matcher: [name], ...options }),
  ],
  ['a rule', (name) => toolPolicy({ rules: [{ tool: name, action: 'deny' }] })],
])('%s that just misses a tool', (_, guardOf) => {
  const tools = { refund: tool(() => 'Paid'), get_user: tool(() => 'Ada') };
  const guarded = (name: string) => {
    const hooks = createHooks({ logger: recordingLogger() });
    hooks.use(guardOf(name));
    return hooks;
  };

  it('stops the start', () => {
    expect(() => rig([], { hooks: guarded('refnud'), tools })).toThrow('"refund" would run unguarded');
  });

  it('stops the start for a tool of three letters too', () => {
    expect(() => rig([], { hooks: guarded('payy'), tools: { pay: tools.refund } })).toThrow(
      '"pay" would run unguarded',
    );
  });

  it('has that tool refused, and no other, if it comes later', async () => {
    const t = rig([calling('refund'), calling('get_user'), 'Done'], { tools });
    t.hooks.use(guardOf('refnud'));
    await t.send();
    expect(t.results()).toEqual([expect.stringContaining('its guard is not in force'), 'Ada']);
    expect(t.logger.errors).toEqual([expect.stringContaining('"refnud"')]);
  });

  it('is none if it names another word, or a tool of another agent on the same hooks', () => {
    expect(() => rig([], { hooks: guarded('set_user'), tools })).not.toThrow();
    const hooks = guarded('refunds');
    rig([], { hooks, tools: { refunds: tools.refund } });
    expect(() => rig([], { hooks, tools })).not.toThrow();
  });
});

describe('a message is rejected, with nothing stored', () => {
  const huge = 'x'.repeat(1_000_001);
  it.each([
    [{ sessionKey: huge }, 'limits.keyChars'],
    [{ senderId: huge }, 'senderId'],
    [{ toolsAllow: [huge] }, 'limits.messageChars'],
    [{ files: [{ data: '', mimeType: 'a/b', name: huge }] }, 'limits.messageChars'],
  ])('past a bound: %#', async (fields, named) => {
    const t = rig();
    expect(await t.send('Hi', fields)).toMatchObject({ code: 'too_large', reason: expect.stringContaining(named) });
    expect((await t.agent.sessions()).sessions).toEqual([]);
  });

  it('though a session that has a longer key can still be read and forgotten', async () => {
    const sessionKey = 'k'.repeat(2_000);
    const earlier = rig(['Hi'], { limits: { keyChars: Infinity } });
    await earlier.send('Hi', { sessionKey });
    const { agent } = rig([], { store: earlier.store });
    expect(await agent.history(sessionKey)).toHaveLength(2);
    expect(await agent.forget(sessionKey)).toEqual([sessionKey]);
  });
});

// An unhandled rejection or an uncaught exception fails the whole run.
describe.each([
  ['throws', throwing()],
  ['rejects', rejecting],
])('a callback that %s', (_, fail) => {
  it.each([
    ['onEvent', () => [rig(), { onEvent: fail }]],
    ['newId', () => [rig(['Hi'], { newId: fail })]],
    ['job.willRetry', () => [rig([Object.assign(new Error('Down'), { status: 503 })]), { job: { willRetry: fail } }]],
    ['The tools from', (t = rig()) => (t.hooks.use((api) => api.addTools(fail)), [t])],
  ])('is logged, and the turn ends: %s', async (name, make) => {
    const [t, options] = make();
    await t.send('Hi', {}, options);
    await settled();
    expect(t.logger.errors).toContainEqual(expect.stringContaining(name));
    expect(t.deliveries).toHaveLength(1);
  });

  it('does not end a flow as newId', async () => {
    const { agent } = rig(['Hi'], { newId: fail });
    const events = await lastValueFrom(of({ sessionKey: 's', content: 'Hi' }).pipe(agent.flow, toArray()));
    expect(events.at(-1)).toMatchObject({ outcome: { content: 'Hi' } });
  });

  it('leaves its line to the console as the logger', async () => {
    const error = vi.spyOn(console, 'error').mockImplementation(() => undefined);
    const t = rig([calling('echo'), 'Done'], { hooks: createHooks({ logger: { warn: fail, error: fail } }) });
    t.hooks.on('before_tool_call', rejecting);
    expect(await t.send()).toMatchObject({ content: 'Done' });
    await settled();
    expect(error.mock.calls).toEqual([[expect.stringContaining('before_tool_call handler')]]);
    error.mockRestore();
  });
});

it('a subscriber whose teardown throws keeps no other from completing', async () => {
  const { agent, logger } = rig();
  agent.events$.pipe(finalize(throwing())).subscribe();
  const ended = lastValueFrom(agent.events$.pipe(toArray()));
  await agent.close();
  expect([await ended, logger.errors]).toEqual([[], [expect.stringContaining('boom')]]);
});

describe('a point’s own function that throws after an async handler rejects the dispatch', () => {
  const boom = throwing();
  it.each([
    ['subject', { subject: boom }],
    ['changes', { changes: boom }],
    ['apply', { apply: boom }],
    ['until', { until: boom }],
    ['merge', { merge: boom }],
    ['veto', { veto: { ...flagVeto('block'), is: boom } }],
  ])('%s', async (name, row) => {
    const hooks = createHooks({ logger: recordingLogger(), points: { own: modifyingPoint({ result, ...row }) } });
    hooks.trace$.subscribe();
    hooks.on('own', async () => ({}));
    hooks.on('own', () => undefined, name === 'subject' ? { matcher: ['x'] } : {});
    await expect(hooks.dispatch('own', {})).rejects.toThrow('boom');
  });

  it('on a Void point too', async () => {
    const hooks = createHooks({ points: { own: voidPoint({ subject: boom }) } });
    hooks.on('own', async () => undefined);
    hooks.on('own', () => undefined, { matcher: ['x'] });
    await expect(hooks.dispatch('own', {})).rejects.toThrow('boom');
  });
});

it.each([new Date(0), new Map([[1, 2]]), new Set([1]), /x/, new Uint8Array([1])])(
  'the default merge keeps %o whole',
  (value) => {
    expect(mergeLastDefined(undefined, value)).toBe(value);
    expect(mergeLastDefined<unknown>({ a: 1 }, value)).toBe(value);
  },
);

it.each([
  ['unlock_door', 'lock_door', false],
  ['export_data', 'import_data', false],
  ['decryptFile', 'encryptFile', false],
  ['send_sms', 'send_mms', false],
  ['github__search', 'docs__search', false],
  ['githb__search', 'github__search', true],
  ['search', 'github__search', true],
  ['sendEmial', 'send_email', true],
  ['efund', 'refund', true],
])('a guard for %s is taken for a slip of %s: %s', (meant, offered, slip) => {
  const hooks = createHooks({ logger: recordingLogger() });
  hooks.on('before_tool_call', () => ({ block: true }), { matcher: [meant] });
  const start = expect(() => rig([], { hooks, tools: { [offered]: tool(() => 'Done') } }));
  (slip ? start : start.not).toThrow();
});

it.each(['a rewrite', 'a schema'])('names arguments that contain themselves after %s, and runs nothing', async (by) => {
  const circular: any = {};
  circular.self = circular;
  const execute = vi.fn();
  const parameters = z.object({ to: z.string().transform((to) => (by === 'a schema' ? circular : to)) });
  const t = rig([calling('pay', { to: 'Ada' })], { tools: { pay: tool(execute, { parameters }) } });
  if (by === 'a rewrite') t.hooks.on('before_tool_call', () => ({ params: { more: circular } }));
  expect(await t.send()).toMatchObject({ status: 'failed', reason: expect.stringContaining('contains itself') });
  expect(execute).not.toHaveBeenCalled();
});
