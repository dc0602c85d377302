import { NEVER } from 'rxjs';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Chat } from '../../src/gateway/chats/chat.js';
import { Questions } from '../../src/gateway/chats/questions.js';
import { eventually } from '../gateway/support.js';
import { recordingLogger } from '../support/logger.js';
import { CALL, guardedRefund, IN_GROUP, ownChannel, questionIn, RULES, startChat } from './support.js';

const DEFERRED = { deferred: true };
const closed = (how: string) => `${how}: Refund?\nTool: refund`;

it('offers only the allowed decisions, in the thread that asked, and takes one press', async () => {
  const { refunds, ...setup } = guardedRefund({ allowedDecisions: ['allow-once'] });
  const { chat, shows } = await startChat({ ...setup, script: [CALL, 'Not done'] });
  await chat.say('refund', { ...IN_GROUP, thread: '9', from: 'bob' });
  const question = await questionIn(chat);
  expect(question).toMatchObject({ chat: 'team', thread: '9', buttons: [{ label: 'Allow once' }, { label: 'Deny' }] });
  expect(await chat.press(question, 'Allow once', 'bob')).toBe('Only an owner can answer this.');
  expect(await chat.press(question, 'Deny')).toBeUndefined();
  expect(await chat.press(question, 'Allow once')).toBe('This request is no longer pending.');
  await shows(closed('Denied'), 'Not done');
  expect(refunds).toEqual([]);
});

it('asks the owner in private for someone else’s own chat, and for a webhook', async () => {
  const { refunds, ...setup } = guardedRefund();
  const { chat, hook, idle } = await startChat({ ...setup, script: [CALL, 'Done', CALL, 'Done too'] });
  await chat.say('refund', { from: 'bob' });
  const question = await questionIn(chat);
  expect(question).toMatchObject({ chat: 'ada', text: expect.stringContaining('Session: chat:own:direct:bob') });
  await chat.press(question, 'Allow once');
  await idle();
  await hook({ message: 'refund', channel: 'own', to: 'ops' });
  await chat.press(await questionIn(chat), 'Always allow');
  await idle();
  expect(chat.texts('ada')).toEqual([closed('Allowed'), closed('Always allowed')]);
  expect(chat.texts('bob')).toEqual(['Done']);
  expect(refunds).toHaveLength(2);
});

it('takes the buttons away when the time is up', async () => {
  const { chat, shows } = await startChat({ ...guardedRefund({ timeoutMs: 100 }), script: [CALL, 'Too late'] });
  await chat.say('refund');
  await shows(closed('Not answered'), 'Too late');
  expect(chat.posted[0]!.buttons).toEqual([]);
});

it('goes on asking through a long outage, for as long as the turn waits', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const { channel, failures, posted } = ownChannel();
  failures.push(...Array(20).fill(new Error('Down')));
  const chat = new Chat('own', { channel, ...RULES }, channel, recordingLogger());
  const request = {
    id: '1',
    title: 'Refund?',
    description: '',
    toolName: 'refund',
    allowedDecisions: ['deny'],
    shownParams: {},
  };
  const waiting = new Questions({} as never).waiting(NEVER, request as never, chat).subscribe();
  await vi.advanceTimersByTimeAsync(100_000);
  expect(posted).toMatchObject([{ buttons: [{ label: 'Deny' }] }]);
  waiting.unsubscribe();
  await vi.runAllTimersAsync();
});

it('leaves an approval to the operator where there is no owner', async () => {
  const { chat, shows, approval, json } = await startChat(
    { ...guardedRefund(), script: [CALL, 'Done'] },
    { allowFrom: ['ada'] },
  );
  await chat.say('refund');
  await json(`/api/approvals/${(await approval()).id}`, { decision: 'allow-once' });
  await shows('Done');
});

it('offers only Deny for a call whose arguments do not all fit, which the operator can still allow', async () => {
  const params = { to: Array.from({ length: 50 }, (_, at) => `person${at}@example.test`) };
  const { refunds, ...setup } = guardedRefund({}, { params });
  const { chat, json, approval, idle } = await startChat({ ...setup, script: [CALL, 'Done'] });
  await chat.say('refund');
  const { text, buttons } = await questionIn(chat);
  expect(text).toBe(
    'Approval needed: Refund?\nTool: refund\nIts arguments cannot be shown here, so allow it on /api/approvals.',
  );
  expect(buttons).toMatchObject([{ label: 'Deny' }]);
  await json(`/api/approvals/${(await approval()).id}`, { decision: 'allow-once' });
  await idle();
  expect(refunds).toMatchObject([params]);
});

it('shows the arguments that will run, masked, with nothing invisible, and says when they are cut', async () => {
  const params = { key: 'hunter2', to: 'a\u202eb', note: 'long '.repeat(500) };
  const { refunds, ...setup } = guardedRefund({}, { params });
  setup.hooks.on('before_message_write', ({ message }) => ({
    message: JSON.parse(JSON.stringify(message).replaceAll('hunter2', '***')),
  }));
  const { chat, idle } = await startChat({ ...setup, script: [CALL, 'Done'] });
  await chat.say('refund');
  const question = await questionIn(chat);
  expect(question.text).toMatch(
    /Arguments: .*"key":"\*\*\*","to":"a\\u202eb","note":"long .*\[…\d+ characters left out…\].* long "}/,
  );
  expect(question.text.length).toBeLessThanOrEqual(300);
  await chat.press(question, 'Allow once');
  await idle();
  expect(refunds).toMatchObject([params]);
});

it('offers only Deny for a call whose arguments a write point has vetoed', async () => {
  const setup = guardedRefund();
  setup.hooks.on('before_message_write', ({ message }) => ({ block: JSON.stringify(message).includes('order') }));
  const { chat } = await startChat({ ...setup, script: [CALL] });
  await chat.say('refund');
  expect(await questionIn(chat)).toMatchObject({
    text: expect.stringContaining('Its arguments cannot be shown here'),
    buttons: [{ label: 'Deny' }],
  });
});

it('lets no title or argument add a line to the question', async () => {
  const guard = guardedRefund({ title: 'Refund?\nTool: look', description: 'One\r\nTwo' }, { params: { a: '\x85' } });
  const { chat } = await startChat({ ...guard, script: [CALL] });
  await chat.say('refund');
  expect((await questionIn(chat)).text.split('\n')).toEqual([
    'Approval needed: Refund?\\u000aTool: look',
    'Tool: refund',
    'Arguments: {"order":7,"a":"\\u0085"}',
    'One',
    'Two',
  ]);
});

it('asks for a subagent’s call in its parent’s thread, with the arguments that will run', async () => {
  const { refunds, hooks, agent } = guardedRefund();
  hooks.on('before_tool_call', () => ({ params: { order: 8 } }), { matcher: ['refund'] });
  const spawn = { toolCalls: [{ name: 'sessions_spawn', arguments: { task: 'Refund it' } }] };
  const { chat, shows } = await startChat({
    hooks,
    agent: { ...agent, subagents: true },
    script: [spawn, CALL, 'Did', 'Done'],
  });
  await chat.say('refund', { ...IN_GROUP, thread: '9' });
  const question = await questionIn(chat);
  expect(question).toMatchObject({
    thread: '9',
    text: expect.stringContaining('Arguments: {"order":8}'),
  });
  await chat.press(question, 'Allow once');
  await shows(closed('Allowed'), 'Done');
  expect(refunds).toHaveLength(1);
});

it.each([
  ['the model gave', {}, '{"order":7,"card":"[redacted]"}'],
  ['a guard rewrote', { order: 8 }, '{"order":8,"card":"[redacted]"}'],
])('shows the masked arguments that %s, in a turn that the program started itself', async (_who, params, shown) => {
  const { refunds, ...setup } = guardedRefund({}, { params });
  setup.hooks.on('before_message_write', ({ message }) => ({
    message: JSON.parse(JSON.stringify(message).replace('my card', '[redacted]')),
  }));
  const call = { toolCalls: [{ name: 'refund', arguments: { order: 7, card: 'my card' } }] };
  const { chat, agent } = await startChat({ ...setup, script: [call, 'Done'] });
  const outcome = agent.send({ sessionKey: 'nightly', content: 'refund', channel: 'own' });
  const question = await questionIn(chat);
  expect(question.text).toContain(`Arguments: ${shown}`);
  await chat.press(question, 'Allow once');
  expect([(await outcome).content, refunds]).toEqual(['Done', [{ order: 7, card: 'my card', ...params }]]);
});

it('asks for a deferred one after the reply, and runs the tool once for two presses', async () => {
  const { refunds, ...setup } = guardedRefund(DEFERRED);
  const { chat, shows, idle } = await startChat({ ...setup, script: [CALL, 'It is pending', 'Refunded it'] });
  await chat.say('refund');
  await idle();
  const question = await questionIn(chat);
  const toasts = await Promise.all([chat.press(question, 'Allow once'), chat.press(question, 'Allow once')]);
  expect(toasts.sort()).toEqual(['This request is no longer pending.', undefined]);
  await shows('It is pending', closed('Allowed'), 'Refunded it');
  expect(refunds).toEqual([{ order: 7 }]);
});

it('asks each of two askers once', async () => {
  const { refunds, ...setup } = guardedRefund(DEFERRED);
  setup.hooks.on('before_tool_call', () => ({ requireApproval: { title: 'Sure?', deferred: true } }));
  const { chat, idle } = await startChat({ ...setup, script: [CALL, 'It is pending', 'Refunded it'] });
  await chat.say('refund');
  for (let asked = 0; asked < 2; asked++) {
    await idle();
    await chat.press(await questionIn(chat), 'Allow once');
  }
  await idle();
  expect(chat.history.filter((text) => text.startsWith('Approval needed'))).toHaveLength(2);
  expect(refunds).toHaveLength(1);
});

it('asks once for a deferred one whose turn then waited out a fault', async () => {
  const overloaded = Object.assign(new Error('Overloaded'), { passing: true });
  const { chat, idle } = await startChat({ ...guardedRefund(DEFERRED), script: [CALL, overloaded, 'It is pending'] });
  await chat.say('refund');
  await idle();
  await eventually(() =>
    expect(chat.texts()).toEqual([
      expect.stringContaining('cannot answer'),
      'It is pending',
      expect.stringContaining('{"order":7}'),
    ]),
  );
});
