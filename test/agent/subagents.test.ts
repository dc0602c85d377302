import { textOf } from 'turnstream';
import { marbles, scriptedModel } from 'turnstream/testing';
import { describe, expect, it } from 'vitest';
import { after, calling, expectValid, rig, slowly, stalling } from './rig.js';

const spawning = (...tasks: object[]) => ({
  toolCalls: tasks.map((task) => ({ name: 'sessions_spawn', arguments: task })),
});

/** Each session follows the script that its first message names. */
function family(scripts: Record<string, any[]>, options = {}) {
  const models = Object.fromEntries(Object.entries(scripts).map(([task, script]) => [task, scriptedModel(script)]));
  const t = rig((request, signal) => models[textOf(request.messages[0])](request, signal), {
    subagents: true,
    ...options,
  });
  return { ...t, models };
}

describe('a subagent', () => {
  it('is offered only when asked for', async () => {
    const t = rig();
    await t.send();
    expect(t.model.requests[0].tools.map(({ name }) => name)).toEqual(['echo']);
  });

  it('works in its own session, and its answer is the tool’s result', async () => {
    const t = family({
      Hello: [spawning({ task: 'Count' }), 'Done'],
      Count: [calling('echo', {}, { text: 'Hm' }), 'Three'],
    });
    const calls = t.watch(
      'subagent_spawning',
      'subagent_progress',
      'subagent_spawned',
      'subagent_delivery_target',
      'subagent_ended',
    );
    await t.send();
    expect([t.results(), t.delivered(), t.shown()]).toEqual([['Three'], ['Done'], ['Done']]);
    expect(calls.map(({ name, event }) => event.phase ?? name)).toEqual([
      'subagent_spawning',
      'started',
      'subagent_spawned',
      'ended',
      'subagent_ended',
    ]);
    expect(calls[4].event).toMatchObject({ outcome: 'ok', targetSessionKey: 'agent:main:subagent:id3' });
    expect(t.told('turn_start')[1]).toMatchObject({ trigger: 'subagent', parentRunId: 'id1' });
  });

  it('inherits the sender and the narrowed tools, and no authority', async () => {
    const t = family({ Hello: [spawning({ task: '/new' }), 'Done'], '/new': [calling('echo'), 'Text'] });
    t.hooks.on('before_prompt_build', (_, { trigger }) =>
      trigger === 'user' ? { toolsAllow: ['sessions_spawn'] } : undefined,
    );
    const calls = t.watch('llm_input', 'before_reset');
    await t.send('Hello', { from: 'ada', metadata: { team: 7 }, commandAuthorized: true });
    expect(calls.map(({ ctx }) => [ctx.senderId, ctx.metadata])).toEqual(Array(2).fill(['ada', { team: 7 }]));
    expect([t.ran, t.results()]).toEqual([[], ['Text']]);
  });

  it.each([
    [Infinity, 5],
    [1, 10],
  ])('runs beside its sibling, and is not starved: %s slots', (concurrentTurns, at) =>
    marbles(({ flush }) => {
      const t = family(
        { Hello: [spawning({ task: 'A' }, { task: 'B' }), 'Done'], A: [slowly(5, 'a')], B: [slowly(5, 'b')] },
        { limits: { concurrentTurns } },
      );
      t.send();
      flush();
      expect([t.results(), t.told('turn_end').at(-1).at]).toEqual([['a', 'b'], at]);
    }),
  );

  it('can be refused, and then never starts', async () => {
    const t = family({ Hello: [spawning({ task: 'A' }), 'Done'] });
    t.hooks.on('subagent_spawning', () => ({ status: 'error', error: 'Not today.' }));
    const calls = t.watch('subagent_spawned', 'subagent_ended');
    await t.send();
    expect([t.results(), calls]).toEqual([['Not today.'], []]);
  });

  it('is limited in count, even behind a slow handler', () =>
    marbles(({ flush }) => {
      const t = family(
        { Hello: [spawning({ task: 'A' }, { task: 'A' }), 'Done'], A: [slowly(5, 'a')] },
        { limits: { subagents: 1 } },
      );
      t.hooks.on('subagent_spawning', () => after(1));
      t.send();
      flush();
      expect(t.results()).toEqual(['a', '1 subagents are already running (limits.subagents).']);
    }));

  it('is limited in depth', async () => {
    const again = spawning({ task: 'Hello' });
    const t = family(
      { Hello: [again, again, again, ({ messages }) => textOf(messages[2]), 'One', 'Zero'] },
      { limits: { depth: 2 } },
    );
    await t.send();
    expect(t.outcomes().map(({ content }) => content)).toEqual([
      expect.stringContaining('(limits.depth)'),
      'One',
      'Zero',
    ]);
  });

  it('that is aborted mid-stream is not ok, and its parent is told', async () => {
    const t = family({ Hello: [spawning({ task: 'A' }), 'Done'], A: [stalling()] });
    const ended = t.watch('subagent_ended');
    const turn = t.send();
    t.agent.abort(t.told('subagent_start')[0].childSessionKey);
    expect(await turn).toMatchObject({ status: 'replied' });
    expect([ended[0].event.outcome, t.stored()[2].isError, t.results()]).toEqual([
      'killed',
      true,
      ['The subagent did not finish: it ended as aborted.'],
    ]);
  });

  it('that fails keeps its error from the parent’s model and from the sender', async () => {
    const t = family({ Hello: [spawning({ task: 'A' }), 'Done'], A: [new Error('sk-secret')] });
    await t.send();
    expect([t.results(), t.delivered()]).toEqual([['The subagent did not finish: it ended as failed.'], ['Done']]);
  });

  it('is aborted with its parent', async () => {
    const t = family({
      Hello: [spawning({ task: 'A' }, { task: 'A', background: true })],
      A: [stalling(), stalling()],
    });
    const controller = new AbortController();
    t.send('Hello', {}, { signal: controller.signal });
    controller.abort();
    await t.agent.close();
    expect([t.outcomes().map(({ status }) => status), t.deliveries]).toEqual([Array(3).fill('aborted'), []]);
    expectValid(t.stored());
  });

  it.each([false, true])(
    'that waits for a slot is not started by its parent’s abort (background: %s)',
    async (background) => {
      const spawn = { name: 'sessions_spawn', arguments: { task: 'x', background } };
      const script = [{ toolCalls: [spawn, spawn, spawn] }, ...Array(4).fill(stalling())];
      const t = rig(script, { subagents: true, limits: { concurrentTurns: 1 } });
      t.send();
      const asked = t.model.requests.length;
      t.agent.abort('s');
      await t.agent.close();
      expect([asked, t.model.requests.length]).toEqual([2, 2]);
      expect(t.told('subagent_end').map(({ outcome }) => outcome)).toEqual(['killed', 'killed', 'killed']);
    },
  );

  it('may still be spawned by a turn that close waits for', async () => {
    const t = family({ Hello: [spawning({ task: 'A' }), 'Done'], A: ['a'] });
    t.hooks.on('before_prompt_build', () => after(0));
    t.send();
    await t.agent.close();
    expect(t.results()).toEqual(['a']);
  });
});

describe('a background subagent', () => {
  it('gives one notice and one subagent_ended, though an hour passes', () =>
    marbles(({ flush }) => {
      const t = family({
        Hello: [spawning({ task: 'A', label: 'Count', background: true }), ''],
        A: [slowly(50, 'Three')],
      });
      t.hooks.on('subagent_delivery_target', () => ({ origin: { channel: 'mail', to: 'ops' } }));
      const calls = t.watch('message_sent', 'subagent_ended');
      t.send('Hello', { from: 'ada', channel: 'chat' });
      after(3_600_000).subscribe();
      flush();
      expect(t.told('turn_end').map(({ at }) => at)).toEqual([0, 50]);
      expect(t.deliveries).toMatchObject([
        { kind: 'notice', content: 'Count: Three', channel: 'mail', to: 'ops', sessionKey: 's' },
      ]);
      expect(calls.map(({ name }) => name)).toEqual(['message_sent', 'subagent_ended']);
    }));

  const grandchild = (step) =>
    family({ Hello: [spawning({ task: 'A' }), ''], A: [spawning({ task: 'B', background: true }), 'a'], B: [step] });

  it('of a subagent reports to the person, not to a session that nobody reads', async () => {
    const t = grandchild(slowly(0, 'b'));
    await t.send();
    await t.agent.close();
    expect(t.deliveries).toMatchObject([{ to: 's', content: 'b' }]);
  });

  it('of a subagent that has ended is still stopped from the top', async () => {
    const t = grandchild(stalling());
    await t.send();
    expect([t.agent.abort('s'), t.agent.load().running, t.agent.abort('s')]).toEqual([true, 0, false]);
  });
});
