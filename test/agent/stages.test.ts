import { filter, map, of } from 'rxjs';
import { settle } from 'turnstream';
import { marbles } from 'turnstream/testing';
import { describe, expect, it } from 'vitest';
import { calling, rig, STOP, text, tool } from './rig.js';

const m = { sessionKey: 's', content: 'Hello' };
const statuses = ({ agent }, inbound$) =>
  inbound$.pipe(
    agent.flow,
    filter(({ type }) => type === 'turn_end'),
    map(({ outcome }) => outcome.status),
  );

// The stage, a point that it waits for, an answer, and how the turn then ends.
const WAITS = [
  ['claim', 'inbound_claim', { handled: true }, 'claimed'],
  ['receive', 'before_dispatch', { handled: true, text: 'Mine' }, 'claimed'],
  ['commands', 'before_agent_reply', { handled: true, reply: { text: 'Early' } }, 'replied'],
  ['resolveModel', 'before_model_resolve', { modelOverride: 'big' }, 'replied'],
  ['buildPrompt', 'agent_turn_prepare', { prependContext: 'a' }, 'replied'],
  ['buildPrompt', 'before_agent_start', { prependContext: 'a' }, 'replied'],
  ['buildPrompt', 'before_prompt_build', { prependContext: 'a' }, 'replied'],
  ['gate', 'before_agent_run', { outcome: 'block' }, 'blocked'],
  ['runTools', 'before_tool_call', { block: true }, 'replied'],
  ['runTools', 'before_tool_result', { block: true }, 'replied'],
  ['review', 'before_agent_finalize', { action: 'finalize' }, 'replied'],
  ['send', 'reply_payload_sending', { cancel: true }, 'cancelled'],
  ['send', 'message_sending', { cancel: true }, 'cancelled'],
];

describe.each(WAITS)('%s, at %s', (stage, point, answer, status) => {
  it('waits for the answer, and goes on with it', () =>
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const t = rig([calling('echo'), 'Done']);
      const answer$ = cold('--a', { a: answer });
      t.hooks.on(point, () => answer$);
      expectObservable(statuses(t, cold('-m----|', { m }))).toBe('---s--|', { s: status });
      expectSubscriptions(answer$.subscriptions).toBe('-^-!');
    }));

  it('cancels the handler at an abort, and ends at once', () =>
    marbles(({ cold, expectObservable, expectSubscriptions, flush }) => {
      const t = rig([calling('echo'), 'Done']);
      const answer$ = cold('-----a', { a: answer });
      let signal;
      t.hooks.on(point, (_, ctx) => ((signal = ctx.signal), answer$));
      cold('---x').subscribe(() => t.agent.abort('s'));
      expectObservable(statuses(t, cold('-m----|', { m }))).toBe('---s--|', { s: 'aborted' });
      expectSubscriptions(answer$.subscriptions).toBe('-^-!');
      flush();
      expect(signal.aborted).toBe(true);
      expect(t.deliveries).toEqual([]);
    }));

  it('gives the handler up at its deadline', () =>
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const t = rig([calling('echo'), 'Done']);
      const never$ = cold('-');
      t.hooks.on(point, () => never$, { timeoutMs: 3 });
      const s = { gate: 'blocked', review: 'cancelled', send: 'cancelled' }[stage] ?? 'replied';
      // An outbound guard is then asked about the notice.
      expectObservable(statuses(t, cold('-m------|', { m }))).toBe(stage === 'send' ? '-------s|' : '----s---|', { s });
      expectSubscriptions(never$.subscriptions).toBe(stage === 'send' ? ['-^--!', '----^--!'] : '-^--!');
    }));
});

describe('session', () => {
  it('waits for before_reset when the session has expired', () =>
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const t = rig(['One', 'Two'], { idleResetMs: 4 });
      const saving$ = cold('--|');
      t.hooks.on('before_reset', () => saving$);
      expectObservable(statuses(t, cold('m----m---|', { m }))).toBe('s------s-|', { s: 'replied' });
      expectSubscriptions(saving$.subscriptions).toBe('-----^-!');
    }));
});

describe('callModel', () => {
  const chunks = { a: text('Hel'), b: text('lo'), f: STOP };
  const deltas = ({ agent }, inbound$) =>
    inbound$.pipe(
      agent.flow,
      filter(({ type }) => type === 'reply_delta'),
      map(({ text }) => text),
    );

  it('shows text as it comes, and leaves the model at its finish', () =>
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const model$ = cold('-a-b-f--a', chunks);
      expectObservable(deltas(rig([model$]), cold('m|', { m }))).toBe('-a-b-|', { a: 'Hel', b: 'lo' });
      expectSubscriptions(model$.subscriptions).toBe('^----!');
    }));

  it('holds text for a handler without a twin, and releases it in one piece', () =>
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const t = rig([cold('-a-b-f', chunks)]);
      const verdict$ = cold('--|');
      t.hooks.on('message_sending', () => verdict$);
      expectObservable(deltas(t, cold('m|', { m }))).toBe('-------(w|)', { w: 'Hello' });
      expectSubscriptions(verdict$.subscriptions).toBe('-----^-!');
    }));

  it('leaves the model when the flow is unsubscribed', () =>
    marbles(({ cold, expectObservable, expectSubscriptions, flush }) => {
      const model$ = cold('-a---b-f', chunks);
      let signal;
      const t = rig([(_, options) => ((signal = options.signal), model$)]);
      expectObservable(deltas(t, cold('m', { m })), '^--!').toBe('-a', { a: 'Hel' });
      expectSubscriptions(model$.subscriptions).toBe('^--!');
      flush();
      expect([signal.aborted, t.outcomes()[0].status]).toEqual([true, 'aborted']);
    }));

  it('measures silence from the latest chunk', () =>
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const model$ = cold('--a--b', chunks);
      const t = rig([model$], { limits: { modelSilenceMs: 4 } });
      expectObservable(statuses(t, cold('m|', { m }))).toBe('---------(s|)', { s: 'failed' });
      expectSubscriptions(model$.subscriptions).toBe('^--------!');
    }));
});

describe('runTools', () => {
  it('runs the calls of a step together, and stores their results in call order', () =>
    marbles(({ cold, expectObservable, expectSubscriptions, flush }) => {
      const [slow$, quick$] = [cold('----a'), cold('-b')];
      const tools = { slow: tool(() => slow$), quick: tool(() => quick$) };
      const t = rig([{ toolCalls: [{ name: 'slow' }, { name: 'quick' }] }, 'Done'], { tools });
      expectObservable(statuses(t, cold('m|', { m }))).toBe('----(s|)', { s: 'replied' });
      expectSubscriptions(slow$.subscriptions).toBe('^---!');
      expectSubscriptions(quick$.subscriptions).toBe('^!');
      flush();
      expect(t.results()).toEqual(['a', 'b']);
    }));

  it('keeps a result that came before an abort, and closes the call that had none', () =>
    marbles(({ cold, expectObservable, expectSubscriptions, flush }) => {
      const slow$ = cold('----a');
      const t = rig([{ toolCalls: [{ name: 'slow' }, { name: 'echo' }] }], { tools: { slow: tool(() => slow$) } });
      cold('--x').subscribe(() => t.agent.abort('s'));
      expectObservable(statuses(t, cold('m|', { m }))).toBe('--(s|)', { s: 'aborted' });
      expectSubscriptions(slow$.subscriptions).toBe('^-!');
      flush();
      expect(t.results()).toEqual([expect.stringContaining('interrupted'), 'echoed']);
    }));
});

describe('loop', () => {
  it('starts each pass when the one before has ended', () =>
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const call = { type: 'toolCall', id: '', name: 'echo', arguments: {} };
      const again$ = cold('-cf', { c: call, f: STOP });
      const t = rig([again$, again$, cold('-af', { a: text('Done'), f: STOP })]);
      expectObservable(statuses(t, cold('m|', { m }))).toBe('------(s|)', { s: 'replied' });
      expectSubscriptions(again$.subscriptions).toBe(['^-!', '--^-!']);
    }));

  it('survives thousands of synchronous passes', async () => {
    let passes = 0;
    const turn = (s) => [s.loop(map((turn: any) => ({ ...turn, again: ++passes < 20_000 })))];
    expect(await rig([], { turn }).send()).toMatchObject({ status: 'replied' });
    expect(passes).toBe(20_000);
  });
});

describe('finish and send', () => {
  it('do not wait for Void handlers, and do wait for deliver', () =>
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const [audit$, delivery$] = [cold('------|'), cold('--|')];
      const t = rig(['Hi'], { deliver: () => delivery$ });
      t.hooks.on('agent_end', () => audit$);
      expectObservable(statuses(t, cold('m|', { m }))).toBe('--(s|)', { s: 'replied' });
      expectSubscriptions(delivery$.subscriptions).toBe('^-!');
      expectSubscriptions(audit$.subscriptions).toBe('^-----!');
    }));

  it('are reached by a settled turn, which passes the stages that no longer concern it', () =>
    marbles(({ cold, expectObservable, expectSubscriptions, flush }) => {
      const early = map((turn: any) => settle(turn, { reply: 'Cached' }));
      const t = rig([], { turn: (s) => [early, s.gate, s.loop(s.callModel), s.finish, s.send] });
      const gate$ = cold('--|');
      t.hooks.on('before_agent_run', () => gate$);
      expectObservable(statuses(t, of(m))).toBe('(s|)', { s: 'replied' });
      expectSubscriptions(gate$.subscriptions).toBe([]);
      flush();
      expect(t.delivered()).toEqual(['Cached']);
    }));
});

describe('lanes', () => {
  it('run one session in order, and sessions side by side', () =>
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const model$ = cold('--af', { a: text('Hi'), f: STOP });
      const t = rig(() => model$);
      const inbound$ = cold('mmo|', { m, o: { ...m, sessionKey: 'o' } });
      const ends$ = inbound$.pipe(
        t.agent.flow,
        filter(({ type }) => type === 'turn_end'),
        map((e) => e.sessionKey),
      );
      expectObservable(ends$).toBe('---s-o(s|)');
      expectSubscriptions(model$.subscriptions).toBe(['^--!', '--^--!', '---^--!']);
    }));
});
