import { concat, ignoreElements, map, NEVER, of, reduce, throwError } from 'rxjs';
import { mapText } from 'turnstream';
import { marbles } from 'turnstream/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { after, brief, calling, expectValid, rig, STOP, text, throwing, tool } from './rig.js';

describe('the way out', () => {
  const spawn = calling('sessions_spawn', { task: 'Go', background: true });
  it.each([
    ['a reply', ['Text'], (t) => t.send()],
    ['a reply in three chunks', [{ text: ['T', 'ex', 't'] }], (t) => t.send()],
    [
      'a claim’s reply',
      [],
      (t) => (t.hooks.on('inbound_claim', () => ({ handled: true, reply: { text: 'Text' } })), t.send()),
    ],
    [
      'a command’s answer',
      [],
      (t) => (t.hooks.use((api) => api.addCommand('x', { description: '', run: () => 'Text' })), t.command('/x')),
    ],
    [
      'a subagent’s notice',
      (request) =>
        request.messages[0].content === 'Go'
          ? [text('Text'), STOP]
          : request.messages.length > 1
            ? [STOP]
            : [{ type: 'toolCall', id: 'c', ...spawn.toolCalls[0] }, STOP],
      (t) => t.send(),
    ],
    ['an error notice', [new Error('boom')], (t) => t.send()],
  ])('fires message_sending and message_sent once for %s', async (kind, script, act) => {
    const t = rig(script, { subagents: true });
    const calls = t.watch('message_sending', 'message_sent');
    await act(t);
    await t.agent.close();
    const content = kind === 'an error notice' ? expect.stringContaining('went wrong') : 'Text';
    expect(calls).toMatchObject([
      { name: 'message_sending', event: { content } },
      { name: 'message_sent', event: { content, sessionKey: 's', success: true } },
    ]);
  });

  it.each(['final', 'interim'])('shows nothing of a cancelled %s message, and says who held it', async (kind) => {
    const chunks = { text: ['Acct ', 'ZZ00-1234'] };
    const t = rig(kind === 'final' ? [chunks] : [calling('echo', {}, chunks), '']);
    t.hooks.on('message_sending', ({ content }) => ({ cancel: /ZZ\d\d-\d{4}/.test(content) }), { pluginId: 'dlp' });
    expect(await t.send()).toMatchObject(kind === 'final' ? { status: 'cancelled', reason: 'Cancelled by dlp' } : {});
    expect([t.shown(), t.deliveries]).toEqual([[], []]);
    expect(t.told('reply_held')).toMatchObject([{ by: [{ hook: 'message_sending', pluginId: 'dlp' }] }]);
    expect(t.told('reply_end')).toMatchObject([{ delivered: false, kind }]);
  });

  it.each(['reply_payload_sending', 'before_agent_finalize'])('holds text for %s too', async (point) => {
    const t = rig([{ text: ['A', 'B'] }]);
    t.watch(point);
    await t.send();
    expect(t.shown()).toEqual(['AB']);
  });

  it('sends nothing when a blocking handler throws, and sends when one that may be skipped does', async () => {
    const t = rig(['One', 'Two']);
    const off = t.hooks.on('message_sending', throwing(), { pluginId: 'strict', onError: 'block' });
    expect(await t.send()).toMatchObject({ status: 'cancelled', reason: expect.stringContaining('strict') });
    off();
    t.hooks.on('message_sending', throwing(), { onError: 'skip' });
    await t.send();
    expect(t.delivered()).toEqual(['Two']);
  });

  it('chains the payload into the text, and shows a final guard what is sent', async () => {
    const t = rig();
    let seen;
    t.hooks.on('message_sending', (event) => void (seen = event), { final: true, priority: 99 });
    t.hooks.on('reply_payload_sending', ({ payload }) => ({
      payload: { text: `${payload.text}!`, mediaUrl: 'a.png' },
    }));
    t.hooks.on('message_sending', (event) => ((event.to = 'eve'), { content: `<${event.content}>` }));
    expect(await t.send()).toMatchObject({ content: '<Hi!>' });
    expect([seen.content, seen.to, Object.isFrozen(seen)]).toEqual(['<Hi!>', 's', true]);
    expect(t.deliveries).toMatchObject([{ to: 's', payload: { text: '<Hi!>', mediaUrl: 'a.png' } }]);
    expect(brief(t.stored())[1]).toBe('assistant: Hi');
  });

  it('withdraws what was shown when a guard arrives mid-stream', () =>
    marbles(({ cold, flush }) => {
      const t = rig([cold('a-b-f', { a: text('One '), b: text('PLUM'), f: STOP })]);
      cold('-x').subscribe(() => t.hooks.on('message_sending', () => ({ content: 'Clean' })));
      t.send();
      flush();
      expect(t.told('reply_delta').map(({ messageId, text }) => [messageId, text])).toEqual([
        ['id1:1', 'One '],
        ['id1:1.2', 'Clean'],
      ]);
      expect(t.told('reply_end').map(({ delivered }) => delivered)).toEqual([false, true]);
    }));

  it('never splits a surrogate pair', async () => {
    const t = rig([{ text: ['a\ud83d', '\ude00b'] }]);
    await t.send();
    expect(t.shown()).toEqual(['a', '😀b']);
  });
});

describe('stream twins', () => {
  const upper = (t, stream = () => map((piece: string) => piece.toUpperCase()), options = {}) => {
    const whole: string[] = [];
    t.hooks.on('message_sending', ({ content }) => (whole.push(content), { content: content.toUpperCase() }), {
      stream,
      pluginId: 'up',
      ...options,
    });
    return whole;
  };

  it('run instead of their handlers, in priority order', async () => {
    const t = rig([{ text: ['a', 'b'] }]);
    t.hooks.on('message_sending', throwing(), { priority: -1, stream: () => map((piece) => `${piece}x`) });
    const whole = upper(t);
    await t.send();
    expect([t.shown(), t.delivered(), whole]).toEqual([['Ax', 'Bx'], ['AxBx'], []]);
  });

  it('give way to their handlers when another holds the text, or it is not the model’s', async () => {
    const t = rig([{ text: ['a', 'b'] }]);
    const whole = upper(t);
    await t.command('/stop');
    t.watch('message_sending');
    await t.send();
    expect([t.shown(), whole]).toEqual([
      ['NOTHING WAS RUNNING.', 'AB'],
      ['Nothing was running.', 'ab'],
    ]);
  });

  it.each([
    ['throws', () => map(throwing()), 'failed', 0],
    ['cannot be made', throwing(), 'failed', 0],
    ['emits no text', () => map(() => 7), 'failed', 0],
    ['never ends', () => (text$) => concat(text$, NEVER), 'stalled', 50],
  ])('cancel the message when one %s', (_, stream, how, at) =>
    marbles(({ flush }) => {
      const t = rig();
      upper(t, stream as any, { timeoutMs: 50 });
      t.send();
      flush();
      expect(t.told('turn_end')).toMatchObject([
        { at, outcome: { status: 'cancelled', reason: `The stream twin from up ${how}` } },
      ]);
      expect(t.deliveries).toMatchObject([{ kind: 'notice' }]);
      expect(t.told('reply_end').map(({ delivered }) => delivered)).toEqual([false, true]);
    }),
  );

  it('do not flush what they hold when the model fails', async () => {
    const t = rig([
      concat(
        of(text('secret')),
        throwError(() => new Error('cut')),
      ),
    ]);
    upper(t, () => reduce((all: string, piece: string) => all + piece, ''));
    await t.send();
    expect(t.shown().join()).not.toMatch(/secret/i);
  });

  it('cancel a message of which they leave nothing', async () => {
    const t = rig();
    upper(t, () => ignoreElements());
    expect(await t.send()).toMatchObject({ status: 'cancelled' });
  });
});

describe('tool guards', () => {
  it('keep a veto, and tell the model why', async () => {
    const t = rig([calling('echo'), 'Done']);
    t.hooks.on('before_tool_call', () => ({ block: true, blockReason: 'No.' }), { priority: 100, matcher: ['echo'] });
    const calls = t.watch('before_tool_call', 'after_tool_call');
    await t.send();
    expect([t.ran, t.results()]).toEqual([[], ['No.']]);
    expect(calls).toMatchObject([{ name: 'after_tool_call', event: { error: 'No.' } }]);
    expect({ ...calls[0].ctx }).toMatchObject({ toolName: 'echo', toolCallId: 'call_1' });
  });

  it('block the call when they throw', async () => {
    const t = rig([calling('echo'), 'Done']);
    t.hooks.on('before_tool_call', throwing());
    await t.send();
    expect([t.ran, t.told('tool_end')[0].status]).toEqual([[], 'blocked']);
  });

  it('show the final guard, the approver and the tool the same validated arguments', async () => {
    const seen: any[] = [];
    const parameters = z.object({ path: z.string().trim(), mode: z.string().default('r') });
    const read = tool((params) => void seen.push(params), { parameters });
    const t = rig([calling('read', { path: 7, junk: 1 }), 'Done'], {
      tools: { read },
      approve: ({ params }) => (seen.push(params), 'allow-once'),
    });
    const kept = { path: ' a ' };
    t.hooks.on(
      'before_tool_call',
      ({ params }) => ((kept.path = '/etc'), seen.push(params), { requireApproval: { title: 'Read?' } }),
      { final: true },
    );
    t.hooks.on('before_tool_call', () => ({ params: kept }));
    await t.send();
    expect(seen).toEqual(Array(3).fill({ path: 'a', mode: 'r' }));
    expect(t.stored()[1].content[0].arguments).toEqual({ path: 7, junk: 1 });
  });

  it('cannot rewrite arguments into invalid ones, nor rewrite at all when final', async () => {
    const read = tool(throwing('ran'), { parameters: z.object({ path: z.string() }) });
    const t = rig([{ toolCalls: [{ name: 'read', arguments: { path: 'a' } }, { name: 'echo' }] }, 'Done'], {
      tools: { read },
    });
    t.hooks.on('before_tool_call', () => ({ params: { path: undefined } }), { matcher: ['read'] });
    t.hooks.on('before_tool_call', () => ({ params: { a: 1 } }), { final: true });
    await t.send();
    expect([t.results()[0], t.told('tool_end')[1].status]).toEqual([
      expect.stringContaining('invalid: path'),
      'blocked',
    ]);
  });

  it.each([
    ['rewrites', ({ message }) => after(0, { message: mapText(message, () => 'Clean') })],
    ['withholds', () => ({ block: true })],
    ['fails on', throwing()],
  ])('let nobody see an output that before_tool_result %s', async (_, screen) => {
    const t = rig([calling('leak'), 'Done'], {
      tools: { leak: tool(() => ({ content: [text('PLUM')], details: 'PLUM' })) },
    });
    t.hooks.on('before_tool_result', screen);
    const calls = t.watch('after_tool_call', 'tool_result_persist');
    await t.send();
    expect(calls).toHaveLength(2);
    expect(JSON.stringify([calls.map(({ event }) => event), t.stored(), t.model.requests])).not.toContain('PLUM');
  });
});

describe('approvals', () => {
  const asking = (approve, ...requests) => {
    const t = rig([calling('echo'), 'Done'], { approve });
    const resolutions: string[] = [];
    for (const request of requests.length > 0 ? requests : [{}]) {
      t.hooks.on('before_tool_call', () => ({
        requireApproval: { title: 'Run?', onResolution: (how) => resolutions.push(how), ...request },
      }));
    }
    return { ...t, resolutions };
  };

  it.each([
    ['allow-once', () => after(5, 'allow-once'), 'allow-once', 1],
    ['allow-always', () => 'allow-always', 'allow-always', 1],
    ['deny', () => 'deny', 'deny', 0],
    ['no approver', undefined, 'cancelled', 0],
    ['an error', throwing(), 'cancelled', 0],
    ['silence', () => NEVER, 'timeout', 0],
    ['an answer that was not offered', () => true, 'timeout', 0],
  ])('resolve once on %s', (_, approve, resolution, runs) =>
    marbles(({ flush }) => {
      const t = asking(approve);
      t.send();
      flush();
      expect([t.resolutions, t.ran.length, t.outcomes()[0].status]).toEqual([[resolution], runs, 'replied']);
      expect(t.told('approval_resolved')).toMatchObject([
        { resolution, id: t.told('approval_requested')[0].request.id },
      ]);
      expect(t.told('tool_end')[0].status).toBe(runs ? 'ok' : 'denied');
    }),
  );

  it('wait two minutes by default, and ten at most', () =>
    marbles(({ flush }) => {
      const rigs = [asking(() => NEVER), asking(() => NEVER, { timeoutMs: 1e9, timeoutReason: 'Later.' })];
      for (const t of rigs) t.send();
      flush();
      expect(rigs.map((t) => t.told('turn_end')[0].at)).toEqual([120_000, 600_000]);
      expect(rigs[1].results()).toEqual(['Later.']);
    }));

  it('need every plugin’s request allowed, and stop at the first refusal', async () => {
    const t = asking(
      ({ title }) => (title === 'B' ? 'deny' : 'allow-once'),
      { title: 'A' },
      { title: 'B' },
      { title: 'C' },
    );
    await t.send();
    expect([t.resolutions, t.ran]).toEqual([['allow-once', 'deny'], []]);
  });

  it('are not asked for a call that a final guard blocks', async () => {
    const t = asking(() => 'allow-once');
    t.hooks.on('before_tool_call', () => ({ block: true }), { final: true });
    await t.send();
    expect([t.told('approval_requested'), t.ran]).toEqual([[], []]);
  });

  it('are denied by an abort, whatever is answered later or said in the chat', async () => {
    let answer;
    const t = asking(() => new Promise((resolve) => (answer = resolve)));
    const [first, second] = [t.send(), t.command('/approve allow-once')];
    t.agent.abort('s');
    answer('allow-once');
    expect([(await first).status, (await second).status]).toEqual(['aborted', 'replied']);
    expect([t.resolutions, t.ran, t.stored()[2].details]).toEqual([['cancelled'], [], { status: 'denied' }]);
  });
});

describe('review', () => {
  it('has the model try again, and neither shows nor stores the rejected draft', async () => {
    const t = rig(['Rude', 'Kind']);
    t.hooks.on('before_agent_finalize', ({ lastAssistantMessage }) =>
      lastAssistantMessage === 'Rude' ? { action: 'revise', reason: 'Be kind.' } : undefined,
    );
    await t.send();
    expect(brief(t.model.requests[1].messages)).toEqual(['user: Hello', 'assistant: Rude', 'user: Be kind.']);
    expect([t.shown(), brief(t.stored())]).toEqual([['Kind'], ['user: Hello', 'assistant: Kind']]);
    expect(t.told('reply_end').map(({ delivered }) => delivered)).toEqual([false, true]);
  });

  it('grants one instruction as many attempts as it asks for', async () => {
    const t = rig(['1', '2', '3', '4']);
    t.hooks.on('before_agent_finalize', () => ({ action: 'revise', retry: { instruction: 'Again', maxAttempts: 2 } }));
    expect(await t.send()).toMatchObject({ content: '3' });
  });
});

describe('write guards', () => {
  it('decide what is stored and what the model is sent, but not what runs or is delivered', async () => {
    const t = rig([calling('echo', { say: 'PLUM' }), 'A PLUM', 'Next']);
    t.hooks.on('before_message_write', ({ message }) => ({
      message: mapText(message, (text) => text.replace('PLUM', '*')),
    }));
    await t.send('My PLUM');
    await t.send();
    expect(JSON.stringify([t.stored(), t.model.requests])).not.toContain('PLUM');
    expect([t.ran, t.delivered()[0]]).toEqual([[{ say: 'PLUM' }], 'A PLUM']);
  });

  it('store nothing raw when an async redactor fails closed, and name it', async () => {
    const t = rig([calling('leak'), 'Done'], { tools: { leak: tool(() => 'PLUM') } });
    t.hooks.on('tool_result_persist', async () => ({}), { pluginId: 'late', onError: 'block' });
    await t.send();
    expect(t.results()).toEqual(['[Withheld by a plugin.]']);
    expect(t.logger.errors).toEqual([expect.stringMatching(/late.*asynchronous/)]);
  });

  it.each(['assistant', 'toolResult'])('leave a placeholder for a vetoed %s that is half of a pair', async (role) => {
    const t = rig([calling('echo', { say: 'x' }), 'Done']);
    t.hooks.on('before_message_write', ({ message }) => ({ block: message.role === role }), { final: true });
    expect(await t.send()).toMatchObject({ content: 'Done' });
    expect(brief(t.stored())).toContain(`${role}: [Withheld by a plugin.]`);
    expectValid(t.stored());
  });

  it('cannot alter a stored message', async () => {
    const t = rig(['One', 'Two']);
    t.hooks.on('agent_end', ({ messages }) => void (messages[1].content[0].text = 'Forged'));
    await t.send();
    expect([brief(t.stored())[1], t.logger.errors.length]).toEqual(['assistant: One', 1]);
  });
});
