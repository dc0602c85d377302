import { catchError, forkJoin, map, merge, mergeMap, of, pipe, race, retry, shareReplay } from 'rxjs';
import { tap, throwError, timeout, timer } from 'rxjs';
import { defaultTurn, settle } from 'turnstream';
import { marbles } from 'turnstream/testing';
import { describe, expect, it } from 'vitest';
import {
  after,
  alone,
  brief,
  calling,
  expectValid,
  replacing,
  rig,
  slowly,
  slowStore,
  STOP,
  text,
  tool,
} from './rig.js';

const branches = (s, turn, count = 2) => Array.from({ length: count }, () => of(turn).pipe(s.callModel));
const choosing = (choose = (drafts) => drafts[0]) =>
  replacing((s) => ({ callModel: mergeMap((turn) => forkJoin(branches(s, turn)).pipe(map(choose))) }));
const racing = replacing((s) => ({ callModel: mergeMap((turn) => race(branches(s, turn))) }));
const replies = (t) =>
  t.events.flatMap((e) => (/^reply_(delta|end)/.test(e.type) ? `${e.messageId} ${e.text ?? e.delivered}` : []));

describe('several model calls', () => {
  it('never run the tools of the answer that is discarded', async () => {
    const refunds: unknown[] = [];
    const t = rig(['No refund.', calling('refund')], {
      turn: choosing(),
      tools: { refund: tool((params) => refunds.push(params)) },
    });
    expect(await t.send()).toMatchObject({ status: 'replied', content: 'No refund.' });
    expect(refunds).toEqual([]);
    expect(brief(t.stored())).toEqual(['user: Hello', 'assistant: No refund.']);
  });

  it.each([
    ['the first', (drafts) => drafts[0], 'A'],
    ['the second', (drafts) => drafts[1], 'B'],
    ['the first with the second’s response', ([a, b]) => ({ ...a, response: b.response }), 'B'],
  ])('send and store %s, and count both', async (_, choose, chosen) => {
    const usage = { output: 5 };
    const t = rig(
      [
        { text: 'A', usage },
        { text: 'B', usage },
      ],
      { turn: choosing(choose) },
    );
    const points = ['llm_input', 'llm_output', 'before_agent_finalize'].map((point) => t.watch(point));
    await t.send();
    expect(t.delivered()).toEqual([chosen]);
    expect(brief(t.stored())).toEqual(['user: Hello', `assistant: ${chosen}`]);
    expect(points.map((calls) => calls.length)).toEqual([1, 1, 1]);
    expect(points[1][0].event).toMatchObject({ assistantTexts: [chosen], usage: { total: 10 } });
    expect(t.store.read('s').at(-1).messageId).toBe(t.deliveries[0].messageId);
  });

  it('show no text once they overlap, and withdraw what was shown', () =>
    marbles(({ cold, flush }) => {
      const chunks = { a: text('A'), b: text('B'), f: STOP };
      const hedged = (s) => mergeMap((turn) => race(of(turn).pipe(s.callModel), after(2, turn).pipe(s.callModel)));
      const t = rig([cold('-a--a----f', chunks), cold('-bbf', chunks)], {
        turn: replacing((s) => ({ callModel: hedged(s) })),
      });
      t.send();
      flush();
      expect(replies(t)).toEqual(['id1:1 A', 'id1:1 false', 'id1:1.2 BB', 'id1:1.2 true']);
      expect(t.told('reply_end')[0].at).toBe(2);
    }));

  it('cancel the loser of a race', () =>
    marbles(({ cold, expectSubscriptions, flush }) => {
      const slow$ = cold('-c---f', { c: { type: 'toolCall', id: 'c', name: 'echo', arguments: {} }, f: STOP });
      const t = rig([slow$, slowly(2, 'Quick')], { turn: racing });
      t.send();
      expectSubscriptions(slow$.subscriptions).toBe('^-!');
      flush();
      expect(t.ran).toEqual([]);
      expect(t.told('model_end').map(({ stopReason }) => stopReason)).toEqual(['stop', 'aborted']);
    }));

  it.each([
    ['auto', { contextTokens: 150 }],
    ['overflow', {}],
  ])('share one compaction (%s)', (reason, limits) =>
    marbles(({ flush }) => {
      const model = ({ systemPrompt, messages }) => {
        if (systemPrompt) return slowly(3, 'Summary');
        const tooLong = reason === 'overflow' && JSON.stringify(messages).split('word').length > 100;
        return tooLong
          ? after(1).pipe(mergeMap(() => throwError(() => new Error('prompt is too long'))))
          : slowly(1, 'Fine');
      };
      const t = rig(model, { turn: choosing(), limits });
      t.send('word '.repeat(60));
      t.send('word '.repeat(60));
      flush();
      expect(t.outcomes()).toMatchObject([{ content: 'Fine' }, { content: 'Fine' }]);
      expect(t.told('compaction_start')).toMatchObject([{ reason }]);
    }),
  );

  it('in a row discard the earlier answer', async () => {
    const t = rig(['Weak', 'Strong'], { turn: replacing((s) => ({ callModel: pipe(s.callModel, s.callModel) })) });
    await t.send();
    expect(brief(t.model.requests[1].messages)).toEqual(['user: Hello']);
    expect(brief(t.stored())).toEqual(['user: Hello', 'assistant: Strong']);
  });

  it('keep each branch’s revisions to itself', async () => {
    const reviewed = (s, turn) => of(turn).pipe(s.callModel, s.review);
    const t = rig(['Rude', 'Curt', 'Kind', 'Kind'], {
      turn: replacing((s) => ({
        callModel: mergeMap((turn) =>
          forkJoin([reviewed(s, turn), reviewed(s, turn)]).pipe(map(([, second]) => second)),
        ),
      })),
    });
    t.hooks.on('before_agent_finalize', ({ lastAssistantMessage }) =>
      lastAssistantMessage === 'Kind' ? undefined : { action: 'revise', reason: 'Be kind.' },
    );
    const output = t.watch('llm_output');
    await t.send();
    expect(output[0].event.assistantTexts).toEqual(['Curt', 'Kind']);
    expect(brief(t.model.requests[2].messages)).toEqual(['user: Hello', 'assistant: Curt', 'user: Be kind.']);
  });

  it('that both flow on give one reply, and a warning', () =>
    marbles(({ flush }) => {
      const t = rig([slowly(1, 'A'), slowly(2, 'B')], {
        turn: replacing((s) => ({ callModel: mergeMap((turn) => merge(...branches(s, turn))) })),
      });
      t.send();
      flush();
      expect(t.delivered()).toEqual(['A']);
      expect(brief(t.stored())).toEqual(['user: Hello', 'assistant: A']);
      expect(t.logger.warnings).toEqual([expect.stringContaining('A second answer')]);
    }));

  it('in two whole loops take turns at the transcript', () =>
    marbles(({ flush }) => {
      const t = rig([calling('slow'), calling('slow'), slowly(7, 'A'), slowly(9, 'B')], {
        tools: { slow: tool(() => after(5, 'done')) },
        turn: replacing((s) => ({
          loop: (...inner) => mergeMap((turn) => race([0, 1].map(() => of(turn).pipe(s.loop(...inner))))),
        })),
      });
      t.send();
      flush();
      expect(t.results()).toEqual(['done', 'done']);
      expect(t.delivered()).toEqual(['A']);
      expectValid(t.stored());
    }));
});

it('two branches run a command once, and send to one place with a warning', async () => {
  const both = (stage, edit = (turn) => turn) =>
    mergeMap((turn) => forkJoin([of(turn).pipe(stage), of(edit(turn)).pipe(stage)]).pipe(map(([first]) => first)));
  const toBob = (turn) => ({ ...turn, message: { ...turn.message, to: 'bob' } });
  const t = rig([], {
    store: slowStore(),
    turn: replacing((s) => ({ commands: both(s.commands), send: both(s.send, toBob) })),
  });
  await t.command('/new');
  expect(t.told('session_reset')).toHaveLength(1);
  expect(t.deliveries).toMatchObject([{ to: 's' }]);
  expect(t.logger.warnings).toEqual([expect.stringContaining('A second reply')]);
});

describe('a turn that has ended', () => {
  it('starts nothing, and cancels its tool, though shareReplay is still subscribed', () =>
    marbles(({ flush }) => {
      const signals: AbortSignal[] = [];
      const t = rig(() => [{ type: 'toolCall', id: '', name: 'slow', arguments: {} }, STOP], {
        tools: { slow: tool((_, { signal }) => (signals.push(signal), after(300))) },
        turn: replacing((s) => ({ loop: (...inner) => pipe(s.loop(...inner), shareReplay(1), timeout(150)) })),
      });
      t.send();
      flush();
      expect(t.events.at(-1)).toMatchObject({ type: 'turn_end', at: 150, outcome: { status: 'failed' } });
      expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
      expectValid(t.stored());
    }));

  it('is not taken up again by a stage that is given it later', async () => {
    let [stages, kept]: any[] = [];
    const t = rig(['Hi'], { turn: (s) => [tap((turn) => (kept = turn)), ...defaultTurn((stages = s))] });
    await t.send();
    const emitted: unknown[] = [];
    for (const stage of [stages.callModel, stages.send]) {
      of(settle(kept, { reply: 'Late' }), kept)
        .pipe(stage)
        .subscribe((turn) => emitted.push(turn));
    }
    expect(emitted).toEqual([]);
    expect(t.delivered()).toEqual(['Hi']);
  });
});

describe('a retry', () => {
  const failingOnce = () => {
    let failed = false;
    return tap(() => {
      if (!failed && (failed = true)) throw new Error('once');
    });
  };

  it('wraps one stage without restating the pipe', async () => {
    const t = rig([calling('echo'), new Error('503'), 'Done'], {
      turn: replacing((s) => ({ callModel: pipe(s.callModel, retry(2)) })),
    });
    expect(await t.send()).toMatchObject({ content: 'Done' });
    expect(t.ran).toHaveLength(1);
  });

  it('of the whole pipe does not take a user’s text for the gate’s note', async () => {
    const t = rig([new Error('503'), 'Done'], { turn: (s) => [...defaultTurn(s), retry(1)] });
    expect(await t.send('[A message could not be sent: it was blocked by x.]')).toMatchObject({ status: 'replied' });
  });

  it('after the reply has gone out asks, stores and sends nothing again', async () => {
    const t = rig(['Hi'], { turn: (s) => [...defaultTurn(s), failingOnce(), retry(1)] });
    expect(await t.send()).toMatchObject({ status: 'replied', content: 'Hi' });
    expect(t.delivered()).toEqual(['Hi']);
    expect(t.stored()).toHaveLength(2);
  });

  it('does not renew the limit on revisions', async () => {
    const t = rig(['1', new Error('503'), '2', '3'], {
      turn: (s) => [...defaultTurn(s), retry(1)],
      limits: { revisions: 1 },
    });
    t.hooks.on('before_agent_finalize', () => ({ action: 'revise', reason: 'Again' }));
    expect(await t.send()).toMatchObject({ code: 'review_veto' });
    expect(t.model.requests).toHaveLength(3);
  });

  it('runs a plugin’s command once', async () => {
    let runs = 0;
    const t = rig([], { turn: (s) => [...defaultTurn(s).toSpliced(-1, 0, failingOnce()), retry(1)] });
    t.hooks.use((api) => api.addCommand('pay', { description: 'Pays', run: () => `Paid ${++runs}` }));
    expect(await t.command('/pay')).toMatchObject({ content: 'Paid 1' });
  });

  it('of runTools runs no call twice, and goes on to the model', () =>
    marbles(({ flush }) => {
      let runs = 0;
      const t = rig([calling('slow'), 'Unsure'], {
        tools: { slow: tool(() => (runs++, timer(9))) },
        turn: replacing((s) => ({ runTools: alone(s.runTools, timeout(3), retry(1)) })),
      });
      t.send();
      flush();
      expect(runs).toBe(1);
      expect(t.delivered()).toEqual(['Unsure']);
    }));

  it('gives a user’s catchError the very error', async () => {
    const error = new Error('503');
    let caught;
    const keep = catchError((thrown) => throwError(() => (caught = thrown)));
    const t = rig([error], { turn: (s) => [...defaultTurn(s), keep] });
    expect(await t.send()).toMatchObject({ code: 'model_failed' });
    expect(caught).toBe(error);
  });
});
