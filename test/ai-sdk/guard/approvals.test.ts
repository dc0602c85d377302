import { toolPolicy } from 'turnstream/plugins';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { answering, app, call, eventsOf, FUNCTIONS, PAIR, STREAMS, WAYS } from './rig.js';

const asked = ({ content }) => content.filter(({ type }) => type === 'tool-approval-request');

const ASKS_CLIENT = { sessionKey: 's', canApprove: true };

function asking(way, options = {}, approval = {}) {
  const t = app(way, [call(), 'Done', 'Again'], { ctx: ASKS_CLIENT, ...options });
  const onResolution = vi.fn();
  const guard = t.spy('before_tool_call', { requireApproval: { title: 'Refund?', onResolution, ...approval } });
  return { ...t, guard, after: t.spy('after_tool_call'), resolutions: () => eventsOf(onResolution) };
}

describe.each(WAYS)('an approval in $way of version $version', (way) => {
  it('is asked through the SDK, and the call runs in the next request once its guards have had their say again', async () => {
    const t = asking(way);
    const first = await t.run();
    expect(asked(first)).toHaveLength(1);
    expect(t.ran()).toEqual([]);
    expect(t.told('turn_end')).toHaveLength(1);

    expect((await t.run({ messages: answering(first, true) })).text).toBe('Done');
    expect(t.ran()).toEqual([{ cents: 500 }]);
    expect(t.guard).toHaveBeenCalledTimes(2);
    expect(t.after).toHaveBeenCalledOnce();
    expect(t.resolutions()).toEqual(['allow-once']);
    expect(t.told('approval_resolved')).toMatchObject([{ id: t.told('approval_requested')[0].request.id }]);
    expect(t.logger.warnings).toEqual([]);
  });
});

describe.each(FUNCTIONS)('an approval in $way of version $version', (way) => {
  it('may be denied, which the plugin hears', async () => {
    const t = asking(way);
    await t.run({ messages: answering(await t.run(), false) });
    expect(t.ran()).toEqual([]);
    expect(t.resolutions()).toEqual(['deny']);
    expect(eventsOf(t.after)).toMatchObject([{ error: expect.stringContaining('denied') }]);
  });

  it.each([
    [30_000, 30_000],
    [86_400_000, 600_000],
    [undefined, 120_000],
  ])('that is deferred for %s ms waits %s for ctx.approve', async (timeoutMs, waits) => {
    const approve = vi.fn(() => 'deny');
    await asking(way, { ctx: { approve } }, { deferred: true, timeoutMs }).run();
    expect(eventsOf(approve)).toMatchObject([{ timeoutMs: waits }]);
  });

  it.each(['allow-once', 'deny'])('goes to ctx.approve if there is one, which says %s', async (decision) => {
    const approve = vi.fn(async () => decision);
    const t = asking(way, { ctx: { approve } }, { deferred: true });
    t.spy('before_tool_call', { params: { cents: 100 } });
    expect(asked(await t.run())).toEqual([]);
    expect(eventsOf(approve)).toMatchObject([{ title: 'Refund?', params: { cents: 100 } }]);
    expect(t.ran()).toEqual(decision === 'deny' ? [] : [{ cents: 100 }]);
    expect(t.resolutions()).toEqual([decision]);
  });
});

describe.each(STREAMS)('the client of version $version', (way) => {
  it('is not asked by default, and the log says what to give', async () => {
    const t = asking(way, { ctx: {} });
    expect(asked(await t.run())).toEqual([]);
    expect(t.ran()).toEqual([]);
    expect(t.resolutions()).toEqual(['cancelled']);
    expect(t.logger.warnings).toEqual([expect.stringContaining('Give ctx.approve, or ctx.canApprove')]);
  });

  it('cannot make up an approved call by default', async () => {
    const messages = answering(await asking(way).run(), true);
    const t = app(way, ['Sorry'], { plugins: [toolPolicy({ rules: [], default: 'ask' })] });
    await t.run({ messages });
    expect(t.ran()).toEqual([]);
  });

  it('must still have the right when it answers', async () => {
    const t = asking(way);
    await t.run({ messages: answering(await t.run(), true), ctx: { sessionKey: 's' } });
    expect(t.ran()).toEqual([]);
    expect(t.resolutions()).toEqual(['cancelled']);
  });

  it("does not answer for a guard by answering the tool's own question", async () => {
    const t = asking(way, { ctx: {}, refund: { needsApproval: true } });
    await t.run({ messages: answering(await t.run(), true) });
    expect(t.ran()).toEqual([]);
  });

  it.each([
    ['canApprove takes all of them', { title: 'Sure?' }, 1, 0],
    ['canApprove leaves one out', { title: 'For the manager' }, 0, 2],
    ['one takes only allow-always', { title: 'Sure?', allowedDecisions: ['allow-always'] }, 0, 2],
  ])("or ctx.approve is asked a call's approvals where %s", async (_, requireApproval, ofClient, ofServer) => {
    const approve = vi.fn(() => 'allow-always');
    const t = asking(way, { ctx: { approve, canApprove: ({ title }) => title.endsWith('?') } });
    t.spy('before_tool_call', { requireApproval });
    expect(asked(await t.run())).toHaveLength(ofClient);
    expect(approve).toHaveBeenCalledTimes(ofServer);
  });
});

describe.each(PAIR)('an answer in $way of version $version', (way) => {
  it('is taken by another process, whose guards judge the call anew', async () => {
    const messages = answering(await asking(way).run(), true);
    const allowing = app(way, ['Done'], { ctx: ASKS_CLIENT, plugins: [toolPolicy({ rules: [], default: 'ask' })] });
    await allowing.run({ messages });
    expect(allowing.ran()).toEqual([{ cents: 500 }]);
    const denying = app(way, ['Sorry'], { ctx: ASKS_CLIENT, plugins: [toolPolicy({ rules: [], default: 'deny' })] });
    await denying.run({ messages });
    expect(denying.ran()).toEqual([]);
    expect(denying.read()[0].value).toContain('The tool policy denies');
  });

  it('gets no earlier judgement for arguments that the client has changed', async () => {
    const t = asking(way);
    t.spy('before_tool_call', ({ params }) => ({ block: params.cents > 500 }), { final: true });
    const messages = answering(await t.run(), true);
    messages[1].content[0].input.cents = 9000;
    await t.run({ messages });
    expect(t.ran()).toEqual([]);
    expect(eventsOf(t.guard).map(({ params }) => params.cents)).toEqual([500, 9000]);
  });

  it("gets no judgement of another session's", async () => {
    const t = asking(way);
    t.spy('before_tool_call', (_, { sessionKey }) => ({ block: sessionKey !== 's' }));
    await t.run({ messages: answering(await t.run(), true), ctx: { ...ASKS_CLIENT, sessionKey: 'other' } });
    expect(t.ran()).toEqual([]);
  });

  it('from the client is no answer for ctx.approve', async () => {
    const t = asking(way, { ctx: { approve: () => 'deny' }, refund: { needsApproval: true } });
    await t.run({ messages: answering(await t.run(), true) });
    expect(t.ran()).toEqual([]);
    expect(t.resolutions()).toEqual(['deny']);
  });

  it("comes too late after the approval's timeoutMs", async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    const t = asking(way, {}, { timeoutMs: 1000, timeoutReason: 'Too late.' });
    const first = await t.run();
    vi.advanceTimersByTime(1001);
    await t.run({ messages: answering(first, true) });
    expect(t.ran()).toEqual([]);
    expect(t.read()[0].value).toContain('Too late.');
  });

  it("is asked for by the tool's own needsApproval, about the rewritten input", async () => {
    const t = app(way, [call({ cents: 5 }), 'Done'], { refund: { needsApproval: ({ cents }) => cents > 100 } });
    const guard = t.spy('before_tool_call', { params: { cents: 200 } });
    const first = await t.run();
    expect(asked(first)).toHaveLength(1);
    await t.run({ messages: answering(first, true) });
    expect(t.ran()).toEqual([{ cents: 200 }]);
    expect(guard).toHaveBeenCalledTimes(2);
  });

  it('is not asked for a call that is vetoed', async () => {
    const t = app(way, [call(), 'Sorry'], { refund: { needsApproval: true } });
    t.spy('before_tool_call', { block: true });
    expect(asked(await t.run())).toEqual([]);
    expect(t.ran()).toEqual([]);
  });
});

describe.each(STREAMS)('a chat client of version $version', (way) => {
  it.each([true, false])('answers %s with a signed approval', async (approved) => {
    const { sdk } = way;
    const t = asking(way);
    const settings = { experimental_toolApprovalSecret: 'dummy' };
    const { result } = await t.run(settings);
    let message;
    for await (message of sdk.readUIMessageStream({ stream: result.toUIMessageStream() }));
    const part = message.parts.find(({ state }) => state === 'approval-requested');
    expect(part.approval.signature).toBeTypeOf('string');
    Object.assign(part, { state: 'approval-responded', approval: { ...part.approval, approved } });
    const history = [{ role: 'user', parts: [{ type: 'text', text: 'Refund me' }] }, message];
    await t.run({ ...settings, messages: await sdk.convertToModelMessages(history) });
    expect(t.ran()).toHaveLength(approved ? 1 : 0);
    expect(t.resolutions()).toEqual([approved ? 'allow-once' : 'deny']);
    expect(t.guard).toHaveBeenCalledTimes(approved ? 2 : 1);
  });
});

describe.each(FUNCTIONS.filter(({ version }) => version === 7))('toolApproval in $way', (way) => {
  it.each([{ refund: 'approved' }, () => 'not-applicable'])("cannot waive a guard's approval", async (toolApproval) => {
    const t = asking(way);
    await t.run({ toolApproval });
    expect(t.ran()).toEqual([]);
    expect(t.logger.warnings).toEqual([expect.stringContaining('Leave the tool out of toolApproval')]);
  });

  it('may ask for the guard too', async () => {
    const t = asking(way);
    const toolApproval = { refund: 'user-approval' };
    await t.run({ toolApproval, messages: answering(await t.run({ toolApproval }), true) });
    expect(t.ran()).toHaveLength(1);
    expect(t.guard).toHaveBeenCalledOnce();
  });
});
