// What a write guard might have stopped is not stored when it fails, whichever way the text comes.
import { of } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { calling, expectValid, rig, STOP, text, throwing, tool } from '../agent/rig.js';

const SECRET = 'PLUM';

const FAILURES = {
  throws: throwing(),
  'is async': async () => undefined,
  'answers with another point’s veto': () => ({ cancel: true }),
  'answers with no message': () => ({ message: 42 }),
  'spoils the message in place': (event) => void (event.message.content = event.message.summary = 42),
};

const noted = { providerMetadata: { acme: { echo: SECRET, thoughtSignature: 'signed' } } };
const notedCall = () =>
  of(
    { type: 'thinking', text: SECRET, ...noted },
    { type: 'toolCall', id: 'c1', name: 'echo', arguments: {}, ...noted },
    { type: 'finish', stopReason: 'toolUse', providerMetadata: { acme: { tokens: [SECRET] } } },
  );

type Rig = ReturnType<typeof rig>;

/** Each gives the model's script, and then makes the secret come up. */
const WAYS: Record<string, [unknown[], (t: Rig) => Promise<unknown>]> = {
  'a message': [['Hi'], (t) => t.send(SECRET)],
  'a file’s name': [['Hi'], (t) => t.send('See', { files: [{ data: 'AA==', mimeType: 'text/plain', name: SECRET }] })],
  'a reply': [[SECRET], (t) => t.send()],
  'a call and its result': [[calling('echo', { say: SECRET }, { text: SECRET }), 'Done'], (t) => t.send()],
  'a provider’s notes on a call': [[notedCall, 'Done'], (t) => t.send()],
  'a result’s details': [[calling('detailed'), 'Done'], (t) => t.send()],
  'a tool’s error': [[calling('failing'), 'Done'], (t) => t.send()],
  'a reply as it was rewritten and shown': [
    ['Hi'],
    (t) => (t.hooks.on('message_sending', () => ({ content: SECRET })), t.send()),
  ],
  'an early reply, and the message that it answers': [
    [],
    (t) => (t.hooks.on('before_agent_reply', () => ({ handled: true, reply: { text: SECRET } })), t.send(SECRET)),
  ],
  'the note of a gate’s veto': [
    [],
    (t) => (t.hooks.on('before_agent_run', () => ({ outcome: 'block', reason: 'No', message: SECRET })), t.send()),
  ],
  'a summary': [['Two', () => of(text(SECRET), STOP)], (t) => t.send().then(() => t.agent.compact('s'))],
};

function start(script: unknown[], point: string, fail: (event: any) => unknown) {
  const detailed = tool(() => ({ content: [text('Done')], details: { SECRET } }));
  const t = rig(['One', ...script], { tools: { detailed, failing: tool(throwing(SECRET)) } });
  const asked: unknown[] = [];
  t.hooks.on(point, (event) =>
    JSON.stringify(event.message).includes(SECRET) ? (asked.push(event), fail(event)) : undefined,
  );
  return { ...t, asked };
}

describe.each(Object.entries(FAILURES))('a write guard that %s', (_title, fail) => {
  async function entriesAfter(point: string, way: string) {
    const [script, act] = WAYS[way]!;
    const t = start(script, point, fail);
    await t.send('First');
    await act(t);
    expect(t.asked).not.toEqual([]);
    expectValid(t.stored());
    return t.store.read('s');
  }

  it.each(Object.keys(WAYS))('stores nothing of %s', async (way) => {
    expect(JSON.stringify(await entriesAfter('before_message_write', way))).not.toContain(SECRET);
  });

  it.each(['a result’s details', 'a tool’s error'])('on tool_result_persist stores nothing of %s', async (way) => {
    expect(JSON.stringify(await entriesAfter('tool_result_persist', way))).not.toContain(SECRET);
  });

  it('ends the turn of a message as its own failure', async () => {
    expect(await start([], 'before_message_write', fail).send(SECRET)).toMatchObject({ code: 'guard_failed' });
  });
});

it('keeps a call’s signature in its placeholder', async () => {
  const t = start([notedCall, 'Done'], 'before_message_write', throwing());
  await t.send('First');
  await t.send();
  expect(t.stored()[3].content[1]).toEqual({
    ...{ type: 'toolCall', id: 'c1', name: 'echo', arguments: {} },
    providerMetadata: { acme: { thoughtSignature: 'signed' } },
  });
});
