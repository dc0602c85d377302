import fc from 'fast-check';
import { concatMap, from, map, NEVER, pipe } from 'rxjs';
import { createHooks } from 'turnstream';
import { marbles } from 'turnstream/testing';
import { describe, expect, it } from 'vitest';
import { after, calling, replacing, rig, STOP, text, throwing } from './rig.js';

/** A model that writes a piece every 10 ms, under a handler that takes `ms` to answer. */
function moderated(pieces: string[], answer, { ms = 5, options = {}, setUp = (t) => t } = {}) {
  let t;
  const asked: string[] = [];
  marbles(({ flush }) => {
    t = rig([from([...pieces.map(text), STOP]).pipe(concatMap((chunk) => after(10, chunk)))]);
    const handler = ({ content }) => (asked.push(content), after(ms).pipe(map(() => answer(content))));
    t.hooks.on('message_sending', handler, { stream: 'sentences', pluginId: 'moderator', ...options });
    setUp(t);
    t.send();
    flush();
  });
  const shown = t.told('reply_delta').map(({ at, text }) => `${at} ${text}`);
  return { ...t, asked, shown };
}
const noPlums = (content: string) => ({ cancel: content.includes('PLUM'), cancelReason: 'Fruit' });

describe('stream: sentences', () => {
  it('shows each sentence once it has passed, and asks last about the whole text', () => {
    const t = moderated(['Pi is 3.', '14. It', ' never', ' ends'], noPlums);
    expect(t.asked).toEqual(['Pi is 3.14. ', 'Pi is 3.14. It never ends']);
    expect(t.shown).toEqual(['25 Pi is 3.14. ', '55 It never ends']);
    expect(t.delivered()).toEqual(['Pi is 3.14. It never ends']);
  });

  it('runs one check at a time, and the next covers all that came meanwhile', () => {
    expect(moderated(['A. ', 'B. ', 'C。', 'D\n'], noPlums, { ms: 25 }).asked).toEqual([
      'A. ',
      'A. B. C。',
      'A. B. C。D\n',
    ]);
  });

  it.each([
    ['a veto', noPlums, {}, 'Fruit'],
    ['a final guard’s veto', noPlums, { final: true }, 'Fruit'],
    ['a rewrite', (content) => ({ content: content.replace('PLUM', '*') }), {}, expect.stringContaining('rewrote')],
    [
      'a failure that blocks',
      (content) => (content.includes('PLUM') ? throwing()() : undefined),
      { onError: 'block' },
      expect.stringContaining('failed'),
    ],
  ])('withdraws the message at once on %s, and asks no more', (_, answer, options, reason) => {
    const t = moderated(['Fine. ', 'A PLUM. ', 'More. ', 'More. '], answer, { options });
    const notices = t.outcomes()[0].code === 'guard_failed' ? 1 : 0;
    expect(t.shown.slice(0, t.shown.length - notices)).toEqual(['15 Fine. ']);
    expect(t.told('reply_end')[0]).toMatchObject({ at: 25, delivered: false });
    expect(t.outcomes()).toMatchObject([{ status: 'cancelled', reason }]);
    expect(t.asked).toHaveLength(2 + notices);
    expect(t.deliveries.map(({ kind }) => kind)).toEqual(Array(notices).fill('notice'));
  });

  it('keeps its deadline, and counts a rewrite of held text as a veto too', () => {
    const hung = moderated(['A. '], noPlums, { ms: 99, options: { timeoutMs: 3, onError: 'block' } });
    expect(hung.outcomes()).toMatchObject([{ status: 'cancelled' }]);
    const held = moderated(['A. '], () => ({ content: 'B' }), { setUp: (t) => t.watch('message_sending') });
    expect(held.outcomes()).toMatchObject([{ status: 'cancelled' }]);
  });

  it('sees what the twins before it have left, however the text is cut', () => {
    const shout = (said: string) => said.toUpperCase();
    const twin = (t) =>
      t.hooks.on('message_sending', ({ content }) => ({ content: shout(content) }), { stream: () => map(shout) });
    const pieces = fc.array(fc.constantFrom('pl', 'um', '. ', '.', ' ', 'a', '\n', '!” '), {
      minLength: 1,
      maxLength: 10,
    });
    const holds = (given: string[], ms: number) => {
      const t = moderated(given, noPlums, { ms, options: { final: true }, setUp: twin });
      const whole = shout(given.join(''));
      const shown = t
        .told('reply_delta')
        .map((delta) => delta.text)
        .join('');
      expect(shown).not.toContain('PLUM');
      expect(t.delivered()).toEqual(whole.includes('PLUM') ? [] : [whole]);
      if (t.deliveries.length > 0) expect([shown, t.asked.at(-1)]).toEqual([whole, whole]);
    };
    fc.assert(fc.property(pieces, fc.constantFrom(1, 15, 40), holds), { seed: 16, numRuns: 150 });
  });

  it.each([
    ['interim', undefined],
    [
      'final',
      replacing((s) => ({
        callModel: pipe(
          s.callModel,
          map((turn: any) => ({ ...turn, response: { content: turn.response.content.slice(0, 1) } })),
        ),
      })),
    ],
  ])('is told last the kind that is delivered: %s', async (kind, turn) => {
    const t = rig([calling('echo', {}, { text: 'Wait' }), NEVER], { turn });
    const kinds: string[] = [];
    t.hooks.on('message_sending', (event) => void kinds.push(event.kind), { stream: 'sentences' });
    const sent = t.send();
    t.agent.abort('s');
    await sent;
    expect(kinds.at(-1)).toBe(kind);
    expect(t.deliveries).toMatchObject([{ kind }]);
  });
});

describe('a concurrent point', () => {
  it('costs its slowest handler, and still folds in priority order', () =>
    marbles(({ flush }) => {
      const t = rig(['Hi'], { hooks: createHooks({ points: { before_prompt_build: { concurrent: true } } }) });
      for (const [priority, ms] of [
        [1, 100],
        [3, 300],
        [2, 200],
      ]) {
        t.hooks.on(
          'before_prompt_build',
          () => after(ms, { prependContext: `p${priority}`, systemPrompt: `p${priority}` }),
          { priority },
        );
      }
      t.send();
      flush();
      expect(t.told('model_start')[0].at).toBe(300);
      expect(t.model.requests[0]).toMatchObject({
        systemPrompt: 'p3',
        messages: [{ content: 'p3\n\np2\n\np1\n\nHello' }],
      });
    }));

  it('answers with no handlers at all', async () => {
    const hooks = createHooks({ points: { before_model_resolve: { concurrent: true } } });
    expect(await hooks.dispatch('before_model_resolve', { prompt: '' })).toBeUndefined();
  });

  it.each([
    ['message_sending', 'rewrites'],
    ['before_agent_run', 'can stop the others'],
    ['message_sent', 'of a Modifying point'],
  ])('is refused on %s', (point, why) => {
    expect(() => createHooks({ points: { [point]: { concurrent: true } } })).toThrow(why);
  });
});
