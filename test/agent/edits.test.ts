import { catchError, forkJoin, map, mergeMap, of, pipe, retry, tap } from 'rxjs';
import { contextOf, defaultTurn, mapText, settle } from 'turnstream';
import { describe, expect, it } from 'vitest';
import { brief, calling, expectValid, replacing, rig, stalling, STOP, text } from './rig.js';

const editing = (field: string, change) => map((turn: any) => ({ ...turn, [field]: change(turn[field], turn) }));
const message = (fields: object) => editing('message', (given) => ({ ...given, ...fields }));
const behind = (stage: string, ...operators) => replacing((s) => ({ [stage]: pipe(s[stage], ...(operators as [])) }));
const louder = editing('response', (response) => mapText(response, (said) => said.toUpperCase()));
const withoutCalls = editing('response', (response) => ({
  ...response,
  content: response.content.filter(({ type }) => type !== 'toolCall'),
}));
const cached = {
  role: 'assistant',
  content: [text('From the cache')],
  provider: 'old',
  model: 'old',
  usage: { input: 900_000, output: 1, cacheRead: 0, cacheWrite: 0, totalTokens: 900_001 },
  stopReason: 'stop',
  timestamp: 1,
};

describe('an edit to the response', () => {
  it('that drops a call keeps the tool from running, and the text is the reply', async () => {
    const t = rig([calling('echo', {}, { text: 'Let me see.' })], { turn: behind('callModel', withoutCalls) });
    expect(await t.send()).toMatchObject({ status: 'replied', content: 'Let me see.' });
    expect(t.ran).toEqual([]);
    expect(t.stored()[1]).toMatchObject({ content: [text('Let me see.')], stopReason: 'stop' });
  });

  it('is what is reviewed, guarded, run, stored and sent', async () => {
    const t = rig([calling('echo', { say: 'x' }, { text: 'wait' }), 'done'], { turn: behind('callModel', louder) });
    const seen = t.watch('before_tool_call', 'before_agent_finalize');
    await t.send();
    expect(seen.map(({ event }) => event.params ?? event.lastAssistantMessage)).toEqual([{ SAY: 'X' }, 'DONE']);
    expect(t.ran).toEqual([{ SAY: 'X' }]);
    expect(t.delivered()).toEqual(['WAIT', 'DONE']);
    expect(brief(t.stored())).toEqual(['user: Hello', 'assistant: WAIT', 'toolResult: echoed', 'assistant: DONE']);
  });

  it('withdraws the text that was streamed', async () => {
    const t = rig(['done'], { turn: behind('callModel', louder) });
    await t.send();
    expect(t.shown()).toEqual(['done', 'DONE']);
    expect(t.told('reply_end').map(({ delivered }) => delivered)).toEqual([false, true]);
  });

  it('does not make unreadable arguments usable, unless it gives others', async () => {
    const broken = [{ type: 'toolCall', id: 'c', name: 'echo', arguments: '{"say' }, STOP];
    const cloned = rig([broken, 'Done'], {
      turn: behind(
        'callModel',
        editing('response', (response) => structuredClone(response)),
      ),
    });
    const mended = rig([broken, 'Done'], {
      turn: behind(
        'callModel',
        editing('response', (response) => ({
          ...response,
          content: response.content.map((block) => (block.id ? { ...block, arguments: { say: 'Hi' } } : block)),
        })),
      ),
    });
    await Promise.all([cloned.send(), mended.send()]);
    expect(cloned.results()).toEqual([expect.stringContaining('not valid JSON')]);
    expect(mended.results()).toEqual(['Hi']);
  });

  it.each([
    ['in place of callModel', () => editing('response', () => cached)],
    [
      'before callModel',
      (s) =>
        pipe(
          editing('response', () => cached),
          s.callModel,
        ),
    ],
  ])('may supply a cached one %s', async (_, callModel) => {
    const t = rig([], { turn: replacing((s) => ({ callModel: callModel(s) })) });
    expect(await t.send()).toMatchObject({ status: 'replied', content: 'From the cache' });
    expect(brief(t.stored())).toEqual(['user: Hello', 'assistant: From the cache']);
    // Its old count would set off a compaction, and its old time an idle reset.
    expect(t.stored()[1].usage.totalTokens).toBe(0);
    expect(t.stored()[1].timestamp).toBeGreaterThan(1);
  });

  it('may follow the tools with an answer that no model wrote', async () => {
    const direct = map((turn: any) => ({ ...turn, response: cached, again: false }));
    const t = rig([calling('echo')], { turn: behind('runTools', direct) });
    expect(await t.send()).toMatchObject({ content: 'From the cache' });
    expectValid(t.stored());
  });

  it('that supplies calls for ever meets the limit on steps', async () => {
    const call = () => ({ content: [{ type: 'toolCall', id: `c${t.ran.length}`, name: 'echo', arguments: {} }] });
    const t = rig([], { turn: replacing(() => ({ callModel: editing('response', call) })), limits: { steps: 3 } });
    expect(await t.send()).toMatchObject({ status: 'failed', code: 'step_limit' });
    expect(t.ran).toHaveLength(3);
  });

  it.each([
    ['is no edit if it says the same', (copy) => copy, { status: 'replied' }],
    [
      'fails the turn if it says something else',
      (copy) => mapText(copy, (said) => `${said}!`),
      { code: 'invalid_edit' },
    ],
  ])('that is a deep copy of a stored answer runs no tool again, and %s', async (_, change, outcome) => {
    const copied = editing('response', (response) => change(structuredClone(response)));
    const t = rig([calling('echo', {}, { text: 'Checking' }), 'Done'], { turn: behind('review', copied) });
    expect(await t.send()).toMatchObject(outcome);
    expect(t.ran).toHaveLength(1);
  });

  it.each(['retried', 'resumed'])('that supplies a call runs it once in a turn that is %s', async (how) => {
    const call = () => ({ content: [{ type: 'toolCall', id: 'c', name: 'echo', arguments: {} }] });
    const supplying = behind('gate', editing('response', call));
    const t = rig([new Error('503'), 'Done'], { turn: (s) => [...supplying(s), retry(how === 'retried' ? 1 : 0)] });
    await t.send('Hello', {}, { runId: 'job' });
    expect(await t.send('Hello', {}, { runId: 'job' })).toMatchObject({ content: 'Done' });
    expect(t.ran).toHaveLength(1);
  });

  it('may be made from the last step’s answer, when the model fails', async () => {
    const sorry = (turn) => of({ ...turn, response: { ...turn.response, content: [text('Sorry')] } });
    const callModel = (s) =>
      mergeMap((turn) =>
        of(turn).pipe(
          s.callModel,
          catchError(() => sorry(turn)),
        ),
      );
    const t = rig([calling('echo'), new Error('503')], { turn: replacing((s) => ({ callModel: callModel(s) })) });
    expect(await t.send()).toMatchObject({ content: 'Sorry' });
  });

  it('may give each of two branches one of the calls', async () => {
    const only = (at) => editing('response', (one) => ({ ...one, content: one.content.slice(at, at + 1) }));
    const split = (s) =>
      mergeMap((turn: any) =>
        turn.reply
          ? of(turn)
          : forkJoin([0, 1].map((at) => of(turn).pipe(only(at), s.runTools))).pipe(map(([, last]) => last)),
      );
    const calls = [1, 2].map((n) => ({ name: 'echo', arguments: { n } }));
    const t = rig([{ toolCalls: calls }, 'Done'], { turn: replacing((s) => ({ runTools: split(s) })) });
    await t.send();
    expect(t.ran).toEqual([{ n: 1 }, { n: 2 }]);
    expectValid(t.stored());
  });

  it('that adds a call too late is warned of, and the model is told that it did not run', async () => {
    const late = editing('response', () => ({ content: [{ type: 'toolCall', id: 'c', name: 'echo', arguments: {} }] }));
    const t = rig(['Hi'], { turn: (s) => defaultTurn(s).toSpliced(-2, 0, late) });
    await t.send();
    expect(t.results()).toEqual(['The call did not run: the turn ended first.']);
    expect(t.logger.warnings).toEqual([expect.stringContaining('did not pass s.runTools')]);
  });

  it('that is supplied is not stored if a handler takes the message', async () => {
    const t = rig([], { turn: (s) => [editing('response', () => cached), ...defaultTurn(s)] });
    t.hooks.on('inbound_claim', () => ({ handled: true, reply: { text: 'Mine' } }));
    expect(await t.send()).toMatchObject({ content: 'Mine' });
    expect(t.stored()).toEqual([]);
  });

  it('is kept for a second loop to build on', async () => {
    const t = rig(['Draft', 'Polished'], { turn: (s) => [s.loop(s.callModel), s.loop(s.callModel), s.send] });
    await t.send();
    expect(brief(t.stored())).toEqual(['user: Hello', 'assistant: Draft', 'assistant: Polished']);
  });

  it('is stored when an operator of one’s own sends the turn round again', async () => {
    const goOn = map((turn: any) => ({ ...turn, again: turn.reply.text === 'Part one' }));
    const t = rig(['Part one', 'Part two'], { turn: behind('review', goOn) });
    await t.send();
    expect(brief(t.stored())).toEqual(['user: Hello', 'assistant: Part one', 'assistant: Part two']);
  });
});

describe('an edit to the message', () => {
  it('decides where the reply goes, and what guards and deliver are told', async () => {
    const t = rig(['Hi'], { turn: behind('finish', message({ to: 'bob', metadata: { vip: true } })) });
    const seen = t.watch('message_sending');
    await t.send('Hello', { to: 'ada' });
    expect(t.deliveries).toMatchObject([{ to: 'bob', metadata: { vip: true } }]);
    expect(seen).toMatchObject([{ event: { to: 'bob' }, ctx: { conversationId: 'bob', metadata: { vip: true } } }]);
  });

  it('decides where the error notice goes', async () => {
    const t = rig([new Error('503')], { turn: behind('claim', message({ to: 'bob' })) });
    await t.send('Hello', { to: 'ada' });
    expect(t.deliveries).toMatchObject([{ to: 'bob', kind: 'notice' }]);
  });

  it('has streamed text guarded again for its new recipient', async () => {
    const t = rig(['Secret'], { turn: behind('finish', message({ to: 'public' })) });
    const mask = (said, { conversationId }) => (conversationId === 'public' ? '***' : said);
    t.hooks.on('message_sending', ({ content }, ctx) => ({ content: mask(content, ctx) }), {
      stream: (ctx) => map((piece) => mask(piece, ctx)),
    });
    expect(await t.send()).toMatchObject({ content: '***' });
  });

  it.each([
    ['Edited', { status: 'replied' }, 'user: Edited'],
    ['Forbidden', { status: 'blocked', code: 'gate_veto' }, expect.stringContaining('blocked by')],
  ])('after the gate passes it again: %s', async (content, outcome, stored) => {
    const t = rig(['Hi'], { turn: behind('gate', message({ content })) });
    const asked: string[] = [];
    t.hooks.on('before_agent_run', ({ prompt }) => {
      asked.push(prompt);
      return { outcome: prompt === 'Forbidden' ? 'block' : 'pass' };
    });
    expect(await t.send()).toMatchObject(outcome);
    expect(asked).toEqual(['Hello', content]);
    expect(brief(t.stored())[0]).toEqual(stored);
    expect(t.model.requests.map(({ messages }) => brief(messages))).toEqual(content === 'Edited' ? [[stored]] : []);
  });

  it('may add a field of one’s own, but not a near miss of ours', async () => {
    let last;
    const t = rig(['Hi'], {
      turn: (s) => [message({ lang: 'de' }), ...defaultTurn(s), tap((turn) => (last = turn))],
    });
    await t.send();
    expect(last.message.lang).toBe('de');
    expect(await rig(['Hi'], { turn: (s) => [message({ toolAllow: [] }), ...defaultTurn(s)] }).send()).toMatchObject({
      code: 'invalid_edit',
      reason: expect.stringContaining('Did you mean "toolsAllow"?'),
    });
  });

  it('reaches a subagent', async () => {
    const t = rig([calling('sessions_spawn', { task: 'Go' }), 'Child', 'Parent'], {
      subagents: true,
      turn: behind(
        'claim',
        editing('message', (given) => (given.trigger ? given : { ...given, senderId: 'checked' })),
      ),
    });
    const seen = t.watch('before_agent_run');
    await t.send();
    expect(seen.map(({ ctx }) => ctx.senderId)).toEqual(['checked', 'checked']);
  });
});

describe('an edit that cannot be honoured', () => {
  it.each([
    [
      'sessionKey',
      behind(
        'claim',
        editing('sessionKey', () => 'other'),
      ),
    ],
    [
      'runId',
      behind(
        'claim',
        editing('runId', () => 'other'),
      ),
    ],
    ['message.sessionKey', behind('claim', message({ sessionKey: 'other' }))],
    [
      'reply',
      behind(
        'review',
        editing('reply', () => 'Bye'),
      ),
    ],
    [
      'toolsAllow',
      behind(
        'gate',
        editing('toolsAllow', () => 'echo'),
      ),
    ],
    ['message.model', behind('claim', message({ model: 'big' }))],
    ['message.toolsAllow', behind('claim', message({ toolsAllow: [] }))],
    ['message', behind('claim', message({ to: 7 }))],
    ['message', behind('claim', message({ content: 'x'.repeat(1_000_001) }))],
    ['message.content', behind('callModel', message({ content: 'Other' }))],
    [
      'response',
      behind(
        'callModel',
        editing('response', () => 'Hi'),
      ),
    ],
    [
      'response',
      behind(
        'callModel',
        editing('response', (one) => ({ ...one, content: [...one.content, ...one.content] })),
      ),
    ],
    ['response', behind('runTools', withoutCalls)],
    ['response', behind('finish', louder)],
    ['response', behind('send', louder)],
    [
      'reply',
      behind(
        'send',
        editing('reply', () => ({ text: 'Late' })),
      ),
    ],
  ])('fails the turn, and names turn.%s (%#)', async (field, turn) => {
    const t = rig([calling('echo'), 'Done'], { turn });
    const reason = expect.stringContaining(`changed turn.${field},`);
    expect(await t.send()).toMatchObject({ status: 'failed', code: 'invalid_edit', reason });
    expectValid(t.stored());
  });

  it('fails a second branch whose content is not the one that was stored', async () => {
    const twice = (s) =>
      mergeMap((turn) =>
        of(turn).pipe(
          s.callModel,
          mergeMap(() => of(turn).pipe(message({ content: 'B' }), s.callModel)),
        ),
      );
    const t = rig(['One', 'Two'], { turn: replacing((s) => ({ callModel: twice(s) })) });
    expect((await t.send()).reason).toContain('turn.message.content');
  });
});

describe('contextOf', () => {
  it('gives what a handler gets, as the turn is now, with its signal', async () => {
    let ctx;
    const t = rig([stalling()], {
      turn: behind(
        'gate',
        message({ to: 'bob' }),
        tap((turn: any) => (ctx = contextOf(turn))),
      ),
    });
    const seen = t.watch('llm_input');
    const turn = t.send('Hello', { from: 'ada', metadata: { team: 7 } });
    expect({ ...ctx, signal: undefined }).toEqual({ ...seen[0].ctx, signal: undefined });
    expect(ctx.signal.aborted).toBe(false);
    t.agent.abort('s');
    await turn;
    expect(ctx.signal.aborted).toBe(true);
  });
});

it('contextOf’s signal aborts when the turn fails, and not when it ends well', async () => {
  const signals: AbortSignal[] = [];
  const t = rig([new Error('503'), 'Hi'], {
    turn: behind(
      'gate',
      tap((turn: any) => signals.push(contextOf(turn).signal)),
    ),
  });
  await t.send();
  await t.send();
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
});

describe('settle', () => {
  it('takes a code of one’s own', async () => {
    const closed = map((turn: any) => settle(turn, { status: 'blocked', code: 'after_hours' }));
    expect(await rig([], { turn: (s) => [closed, ...defaultTurn(s)] }).send()).toMatchObject({ code: 'after_hours' });
  });
});
