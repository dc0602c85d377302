import { lastValueFrom, NEVER, of, toArray } from 'rxjs';
import { mapText } from 'turnstream';
import { redact } from 'turnstream/plugins';
import { describe, expect, it, vi } from 'vitest';
import { calling, rig, settled, throwing, tool } from './rig.js';

const CARD = '4242 4242 4242 4242';
const SHOWN = ['tool_call', 'tool_update', 'tool_result'];

async function flowOf(t) {
  const events: any[] = await lastValueFrom(of({ sessionKey: 's', content: 'Hello' }).pipe(t.agent.flow, toArray()));
  return events.filter(({ type }) => SHOWN.includes(type));
}

describe('what a person may see of a call', () => {
  it('is masked, and has the arguments that ran, its progress and no details', async () => {
    async function* pay() {
      yield `Charging ${CARD}`;
      await new Promise((resolve) => setTimeout(resolve, 5));
      yield { content: [{ type: 'text', text: `Paid with ${CARD}` }], details: { token: 'hidden' } };
    }
    const t = rig([calling('pay', { card: CARD }), 'Done'], { tools: { pay: tool(pay) }, toolEvents: true });
    t.hooks.use(redact());
    t.hooks.on('before_tool_call', () => ({ params: { spare: CARD, cents: 5 } }));
    t.hooks.on('before_tool_result', ({ message }) => ({ message: mapText(message, (text) => `<${text}>`) }));
    const events = await flowOf(t);
    expect(events).toMatchObject([
      { type: 'tool_call', params: { card: '[redacted]', spare: '[redacted]', cents: 5 } },
      { type: 'tool_update', content: [{ text: '<Charging [redacted]>' }] },
      { type: 'tool_result', content: [{ text: '<Paid with [redacted]>' }], isError: false },
    ]);
    expect(JSON.stringify(events)).not.toMatch(/4242|hidden/);
  });

  it.each([false, true])('is in its approval request too (deferred: %s)', async (deferred) => {
    const approve = vi.fn(() => 'deny');
    const t = rig([calling('echo', { say: CARD }), 'Done'], { toolEvents: true, approve });
    t.hooks.use(redact());
    t.hooks.on('before_tool_call', () => ({ params: { cents: 5 }, requireApproval: { title: 'Echo?', deferred } }));
    await t.send('Hello');
    const [request] = deferred ? await t.agent.approvals('s') : approve.mock.calls[0];
    expect(request.shownParams).toEqual({ ...request.params, say: '[redacted]' });
    expect(request.params.say).toBe(CARD);
  });

  it.each([
    [{ say: 'secret' }, false, undefined],
    [{ say: 'secret' }, true, undefined],
    [{}, false, {}],
  ])('is not shown to an approver as empty if %j was vetoed (deferred: %s)', async (params, deferred, shown) => {
    const approve = vi.fn(() => 'deny');
    const t = rig([calling('any', params), 'Done'], { tools: { any: tool(() => 'Ran') }, toolEvents: true, approve });
    t.hooks.on('before_message_write', ({ message }) => ({ block: message.role === 'assistant' }));
    t.hooks.on('before_tool_call', () => ({ requireApproval: { title: 'Run?', deferred } }));
    await t.send('Hello');
    const [request] = deferred ? await t.agent.approvals('s') : approve.mock.calls[0];
    expect([request.toolName, request.shownParams]).toEqual(['any', shown]);
  });

  it.each(['blocked', 'unknown', 'aborted', 'unwritten'])('is one call and one result if it is %s', async (fate) => {
    const hang = tool(() => (t.agent.abort('s'), NEVER));
    const t = rig([calling({ unknown: 'nope', aborted: 'hang' }[fate] ?? 'echo', { say: 'secret' }), 'Done'], {
      tools: { hang },
      toolEvents: true,
    });
    t.hooks.on('before_tool_call', () => ({ block: fate === 'blocked' }));
    t.hooks.on('before_message_write', ({ message }) => ({ block: fate === 'unwritten' && message.role !== 'user' }));
    const events = await flowOf(t);
    expect(events.map(({ type }) => type)).toEqual(['tool_call', 'tool_result']);
    expect(JSON.stringify(events).includes('secret')).toBe(fate !== 'unwritten');
  });

  it('costs a turn that nobody draws no call of a write point', async () => {
    const t = rig([calling('echo'), 'Done']);
    t.hooks.on('before_tool_call', () => ({ params: { say: 'other' } }));
    const writes = t.watch('before_message_write');
    await t.send();
    expect(writes).toHaveLength(4);
    expect(t.told('tool_call')).toEqual([]);
  });
});

describe('the options of one turn', () => {
  it('onEvent hears it as flow would, and cannot break it', async () => {
    const t = rig([calling('echo'), 'Done']);
    const types = new Set();
    const outcome = await t.send('Hello', {}, { onEvent: ({ type }) => (types.add(type), throwing()()) });
    expect(outcome.status).toBe('replied');
    expect([...types]).toEqual(expect.arrayContaining(['turn_start', 'tool_call', 'reply_delta', 'turn_end']));
    expect(types).not.toContain('model_delta');
    expect(new Set(t.logger.errors)).toEqual(new Set(['onEvent failed: boom']));
  });

  it('approve comes before the agent’s, and is not a subagent’s', async () => {
    const operator = vi.fn(() => 'deny');
    const calls = ['mine', 'theirs'].map((say) => ({ name: 'echo', arguments: { say } }));
    const script = [
      { toolCalls: calls },
      calling('sessions_spawn', { task: 'Go' }),
      calling('echo', { say: 'mine' }),
      'No',
      'Done',
    ];
    const t = rig(script, { approve: operator, subagents: true });
    t.hooks.on('before_tool_call', () => ({ requireApproval: { title: 'Echo?' } }), { matcher: ['echo'] });
    await t.send('Hello', {}, { approve: ({ params }) => (params.say === 'mine' ? 'allow-once' : undefined) });
    await settled();
    expect(t.ran).toEqual([{ say: 'mine' }]);
    expect(operator).toHaveBeenCalledTimes(2);
  });
});
