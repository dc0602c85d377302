import { identity, map, NEVER, of, tap } from 'rxjs';
import { createAgent, createHooks, defaultTurn } from 'turnstream';
import { describe, expect, it } from 'vitest';
import { recordingLogger } from '../support/logger.js';
import { calling, replacing, rig, slowStore, text, throwing, tool } from './rig.js';

describe('outcome.code', () => {
  it.each([
    ['claimed', 'claimed', 'inbound_claim', { handled: true }],
    ['blocked', 'gate_veto', 'before_agent_run', { outcome: 'block' }],
    ['blocked', 'write_veto', 'before_message_write', { block: true }],
    ['cancelled', 'outbound_veto', 'message_sending', { cancel: true }],
  ])('of a turn that a handler has %s is %s', async (status, code, point, answer) => {
    const t = rig();
    t.hooks.on(point, () => answer);
    expect(await t.send()).toMatchObject({ status, code });
  });

  const failingAt = (step: string) => slowStore((operation) => operation === step && throwing()());
  it.each([
    ['model_failed', [new Error('503')], {}],
    ['context_overflow', [new Error('prompt is too long')], {}],
    ['delivery_failed', ['Hi'], { deliver: throwing() }],
    ...['open', 'append', 'release'].map((step) => ['store_failed', ['Hi'], { store: failingAt(step) }]),
    ['step_limit', [calling('echo')], { limits: { steps: 1 } }],
    ['error', [], { turn: () => [tap(throwing())] }],
  ])('of a failure is %s (%#)', async (code, script, options) => {
    expect(await rig(script, options).send()).toMatchObject({ status: 'failed', code });
  });

  it.each([
    ['too_large', { messageChars: 6 }, { content: 'Too long' }, {}],
    ['session_queue_full', { queuedPerSession: 0 }, {}, {}],
    ['queue_full', { queuedTotal: 0 }, {}, {}],
    ['too_many_handlers', { voidHandlers: 1 }, {}, {}],
    ['ancestor_session', {}, {}, { parent: { sessionKey: 's' } }],
    ['too_deep', { depth: 0 }, { sessionKey: 't' }, { parent: { sessionKey: 's' } }],
  ])('of a refusal is %s', async (code, limits, fields, options) => {
    const t = rig(() => NEVER, { limits });
    t.hooks.on('llm_input', () => NEVER);
    const first = t.send();
    expect(await t.send('Hello', fields, options)).toMatchObject({ status: 'rejected', code });
    t.agent.abort('s');
    expect(await first).toMatchObject({ status: 'aborted', code: 'aborted' });
    await t.agent.close();
    expect(await t.send()).toMatchObject({ code: 'closed' });
  });
});

describe('a mistake that would leave a turn unguarded', () => {
  it('is reported before the model is called, if it is a stage left out', async () => {
    let warnings;
    const t = rig([() => ((warnings = [...t.logger.warnings]), 'Hi')], {
      turn: replacing(() => ({ claim: identity, gate: identity })),
    });
    for (const point of ['inbound_claim', 'before_agent_run']) t.hooks.on(point, () => undefined);
    await t.send();
    expect(warnings).toEqual([expect.stringContaining('out s.claim'), expect.stringContaining('out s.gate')]);
  });
});

describe('a tool’s result', () => {
  const details = { card: '4242' };
  it.each([
    [{ content: 'Declined', isError: true, details }, 'Declined', true],
    [{ content: 'Paid', details }, 'Paid', false],
    [{ content: { id: 7 }, isError: false, details }, '{"id":7}', false],
    [{ isError: true, error: 'Declined', details }, '{"error":"Declined"}', true],
    [{ content: 'A file' }, '{"content":"A file"}', false],
    [{ title: 'Order', details: 'Two mugs' }, '{"title":"Order","details":"Two mugs"}', false],
  ])('%j reaches the model as %s', async (output, said, isError) => {
    const t = rig([calling('pay'), 'Done'], { tools: { pay: tool(() => output) } });
    await t.send();
    expect(t.model.requests[1].messages[2]).toMatchObject({ content: [text(said)], isError });
    expect(JSON.stringify(t.model.requests)).not.toContain('4242');
  });
});

it('on before_agent_start the last system prompt wins', async () => {
  const t = rig();
  t.hooks.on('before_agent_start', () => ({ systemPrompt: 'one' }), { priority: 9 });
  t.hooks.on('before_agent_start', () => ({ systemPrompt: 'two' }));
  t.hooks.on('before_agent_start', () => ({ systemPrompt: '' }), { priority: -1 });
  await t.send();
  expect(t.model.requests[0].systemPrompt).toBe('two');
});

it.each([
  [false, 'rejects', { cause: { message: 'boom' } }],
  [true, 'resolves', undefined],
])('with catchErrors: %s, a Void handler’s failure makes close() %s', async (catchErrors, _, error) => {
  const hooks = createHooks({ catchErrors, logger: recordingLogger() });
  hooks.on('agent_end', async () => throwing()());
  const agent = createAgent({ hooks, model: rig().model, turn: defaultTurn });
  await agent.send({ sessionKey: 's', content: 'Hi' });
  expect(await agent.close().catch(({ cause }) => ({ cause: { message: cause.message } }))).toEqual(error);
});

it.each([300, 5_000])('a turn with %i stream twins ends', async (count) => {
  const t = rig([{ text: ['1', '2'] }]);
  const next = (piece: string) => String(Number(piece) + 1);
  for (let twin = 0; twin < count; twin++) t.hooks.on('message_sending', () => undefined, { stream: () => map(next) });
  expect(await t.send()).toMatchObject({ status: 'replied', content: `${count + 1}${count + 2}` });
});

it('a reply that was cut short says so to deliver, and in the shown history after a rewrite', async () => {
  const t = rig([of(text('Half a'), { type: 'finish', stopReason: 'length' })]);
  t.hooks.on('message_sending', ({ content }) => ({ content: `${content}…` }));
  await t.send();
  expect(t.deliveries).toMatchObject([{ stopReason: 'length' }]);
  expect((await t.agent.history('s', { shown: true })).at(-1)).toMatchObject({ stopReason: 'length' });
});
