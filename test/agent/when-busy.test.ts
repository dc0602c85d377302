import { AsyncLocalStorage } from 'node:async_hooks';
import { map, pipe } from 'rxjs';
import { defaultTurn, settle } from 'turnstream';
import { marbles } from 'turnstream/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { after, brief, calling, replacing, rig, slowly, slowStore, tool } from './rig.js';

const IDLE = { running: 0, queued: 0, sessions: 0, voidHandlers: 0 };

/** Ada's turn has a tool that takes 10 ms, and a second message comes in the middle of it. */
function busy(
  second: object,
  { script = [calling('slow'), 'One', 'Two'], setUp = (t) => t, sendOptions, ...options }: any = {},
) {
  let t;
  marbles(({ flush }) => {
    t = rig(script, { tools: { slow: tool(() => after(10, 'ok')) }, ...options });
    setUp(t);
    t.send('Book Friday', { from: 'ada' });
    after(5).subscribe(() => t.send('No, Monday', { from: 'ada', ...second }, sendOptions));
    flush();
  });
  expect(t.agent.load()).toEqual(IDLE);
  return t;
}
const statuses = (t) => t.outcomes().map(({ status, content }) => content ?? status);

describe('interrupt', () => {
  it('aborts the running turn first', () => {
    expect(statuses(busy({ whenBusy: 'interrupt' }))).toEqual(['aborted', 'One']);
  });

  it('also aborts an earlier one that is still waiting for the turn to end', async () => {
    const t = rig(() => slowly(5, 'Done'), { store: slowStore() });
    const sent = ['One', 'Two', 'Three'].map((content) => t.send(content, { whenBusy: 'interrupt' }));
    expect((await Promise.all(sent)).map(({ status }) => status)).toEqual(['aborted', 'aborted', 'replied']);
  });

  it.each([{ from: 'bob' }, { channel: 'other' }])('does not abort another sender’s: %j', (fields) => {
    expect(statuses(busy({ whenBusy: 'interrupt', ...fields }))).toEqual(['One', 'Two']);
  });
});

describe('steer', () => {
  const steer = { whenBusy: 'steer' };

  it('joins before the next model call, past the inbound points and the gate, and shares the outcome', () => {
    let calls;
    const points = ['inbound_claim', 'message_received', 'before_prompt_build', 'before_agent_run', 'agent_end'];
    const t = busy(steer, { setUp: (t) => (calls = t.watch(...points)) });
    expect(brief(t.stored())).toEqual([
      'user: Book Friday',
      'assistant: ',
      'toolResult: ok',
      'user: No, Monday',
      'assistant: One',
    ]);
    expect(brief(t.model.requests[1].messages).at(-1)).toBe('user: No, Monday');
    expect(t.outcomes()[1]).toBe(t.outcomes()[0]);
    expect(t.delivered()).toEqual(['One']);
    expect(t.told('turn_start')).toHaveLength(1);
    expect(t.told('turn_steered')).toMatchObject([{ joinedRunId: t.told('turn_end')[1].runId }]);
    expect(calls.slice(4).map(({ name }) => name)).toEqual([
      'inbound_claim',
      'message_received',
      'before_agent_run',
      'agent_end',
    ]);
  });

  it('ends under the agent that the turn ends with', () => {
    const script = [calling('slow'), calling('handoff', { agent: 'other' }), 'One'];
    const t = busy(steer, { script, agents: { other: {} }, handoffs: ['other'] });
    expect(t.told('turn_end').map(({ agentId }) => agentId)).toEqual(['other', 'other']);
  });

  it('passes the operators of one’s own pipe', () => {
    const shout = map((turn: any) => ({
      ...turn,
      message: { ...turn.message, content: turn.message.content.toUpperCase() },
    }));
    expect(brief(busy(steer, { turn: (s) => [shout, ...defaultTurn(s)] }).stored())[3]).toBe('user: NO, MONDAY');
  });

  it.each([
    ['before_agent_run', ({ prompt }) => ({ outcome: /Monday/.test(prompt) ? 'block' : 'pass', message: 'No' }), 'No'],
    ['inbound_claim', ({ content }) => ({ handled: /Monday/.test(content) }), 'claimed'],
    ['before_message_write', ({ message }) => ({ block: /Monday/.test(JSON.stringify(message)) }), 'blocked'],
  ])('that %s stops has its own outcome, and the turn goes on without it', (point, handler, first) => {
    const t = busy(steer, { setUp: (t) => t.hooks.on(point, handler) });
    expect(statuses(t)).toEqual([first, 'One']);
    expect(t.stored()).toHaveLength(4);
  });

  it('meets the gate of an agent that the turn is then handed to', () => {
    const gate = ({ prompt }, { agentId }) => ({
      outcome: agentId === 'b' && /Monday/.test(prompt) ? 'block' : 'pass',
    });
    const t = busy(steer, {
      script: [calling('slow'), calling('handoff', { agent: 'b' }), 'One'],
      handoffs: ['b'],
      agents: { b: {} },
      setUp: (t) => t.hooks.on('before_agent_run', gate),
    });
    expect(statuses(t)).toEqual(['blocked', 'blocked']);
  });

  it('sends no reply of its own, whatever the pipe gives it', () => {
    const orSorry = map((turn: any) => (turn.reply ? turn : settle(turn, { reply: 'Sorry' })));
    expect(busy(steer, { turn: replacing((s) => ({ send: pipe(orSorry, s.send) })) }).delivered()).toEqual(['One']);
  });

  it('lends the only slot to a turn that its gate asks for', () => {
    const setUp = (t) =>
      t.hooks.on('before_agent_run', ({ prompt }, parent) =>
        /Monday/.test(prompt) ? t.agent.ask('Is it fine?', { parent }).pipe(map(() => undefined)) : undefined,
      );
    const t = busy(steer, { script: [calling('slow'), 'Yes', 'One'], limits: { concurrentTurns: 1 }, setUp });
    expect(statuses(t)).toEqual(['Yes', 'One', 'One']);
  });

  it('joins an earlier one that has become a turn of its own', () => {
    const setUp = (t) => after(6).subscribe(() => t.send('At noon', { from: 'ada', ...steer }));
    expect(statuses(busy(steer, { script: [slowly(10, 'One'), 'Two'], setUp }))).toEqual(['One', 'Two', 'Two']);
  });

  it('waits if another kind of trigger sent it', () => {
    expect(statuses(busy({ ...steer, trigger: 'webhook' }))).toEqual(['One', 'Two']);
  });

  it('runs as a turn of its own if there is no next call', () => {
    expect(statuses(busy(steer, { script: [slowly(10, 'One'), 'Two'] }))).toEqual(['One', 'Two']);
  });

  it('is not lost if the turn is aborted while its gate thinks', () => {
    const setUp = (t) => {
      t.hooks.on('before_agent_run', ({ prompt }) => (/Monday/.test(prompt) ? after(5) : undefined));
      after(12).subscribe(() => t.agent.abort('s'));
    };
    expect(statuses(busy(steer, { setUp }))).toEqual(['aborted', 'One']);
  });

  it.each([
    [{ from: 'bob' }, {}],
    [{ to: 'group' }, {}],
    [{ toolsAllow: [] }, {}],
    [{ trusted: false }, {}],
    [{ agentId: 'other' }, {}],
    [{}, { output: z.number() }],
  ])('queues if it asks for something else: %j', (fields, sendOptions) => {
    const t = busy(
      { ...steer, ...fields },
      { script: [calling('slow'), 'One', '2'], agents: { other: {} }, sendOptions },
    );
    expect(statuses(t)).toEqual(['One', '2']);
  });

  it('runs its hooks in its own async context, and leaves the turn in its own', async () => {
    const storage = new AsyncLocalStorage();
    const found: unknown[] = [];
    const t = rig([calling('slow'), 'One'], { tools: { slow: tool(async () => 'ok') } });
    for (const point of ['before_agent_run', 'agent_end'])
      t.hooks.on(point, async () => void found.push(storage.getStore()));
    await Promise.all(['first', 'second'].map((name) => storage.run(name, () => t.send(name, steer))));
    expect(found).toEqual(['first', 'second', 'first']);
  });
});
