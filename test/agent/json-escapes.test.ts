// A guard's pattern finds a word after a line break in JSON, as it does in plain text.
import { of } from 'rxjs';
import { mapText, textOf } from 'turnstream';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { calling, rig, tool } from './rig.js';

const output = z.object({ note: z.string() });
const typed = (t) => t.send('Hi', {}, { output });
const saying = (note: string) => rig(Array(4).fill(JSON.stringify({ note })));
const reading = (note: string) => rig([calling('read'), 'Done'], { tools: { read: tool(() => ({ note })) } });
const mask = (said: string) => said.replace(/\bplum\b/g, '****');

describe.each(['one\nplum', 'one\r\nplum', 'one\tplum', 'one\fplum', 'plum\nplum'])('%j', (note) => {
  it.each([
    ['message_sending', ({ content }) => ({ cancel: /\bplum\b/.test(content) }), {}],
    ['message_sending', async ({ content }) => ({ cancel: /\bplum\b/.test(content) }), { final: true }],
    ['reply_payload_sending', ({ payload }) => of({ cancel: /\bplum\b/.test(payload.text) }), {}],
    [
      'before_agent_finalize',
      ({ lastAssistantMessage: said }) => (/\bplum/.test(said) ? { action: 'revise' } : {}),
      {},
    ],
  ])('in typed output is stopped on %s', async (point, guard, options) => {
    const t = saying(note);
    t.hooks.on(point, guard, options);
    expect(await typed(t)).toMatchObject({ status: 'cancelled' });
    expect([t.deliveries, t.logger.errors]).toEqual([[], []]);
  });

  it('in typed output is masked, and the rest is as it was', async () => {
    const t = saying(note);
    t.hooks.on('message_sending', ({ content }) => ({ content: mask(content) }));
    expect((await typed(t)).output).toEqual({ note: mask(note) });
  });

  it.each(['before_tool_result', 'tool_result_persist', 'before_message_write'])(
    'in a tool’s object result is stopped, or masked, on %s',
    async (point) => {
      const [stopped, masked] = [reading(note), reading(note)];
      stopped.hooks.on(point, ({ message }) => ({ block: /\bplum\b/.test(textOf(message)) }));
      masked.hooks.on(point, ({ message }) => ({ message: mapText(message, mask) }));
      await Promise.all([stopped.send(), masked.send()]);
      expect(stopped.results().join()).not.toContain('plum');
      expect(masked.results()).toEqual([JSON.stringify({ note: mask(note) })]);
    },
  );
});

it.each([
  ['user: a\npassword: hunter2', /\b(password: )\w+/, '$1***'],
  ['x\n4111 1111 1111 1111\ny', /\b(\d{4})( \d{4}){3}\b/, '$1 ****'],
  ['x\nProject Osprey', /\bProject Osprey\b/, 'Project X'],
  ['to:\njohn@ex.com\nok', /\b[\w.]+@[\w.]+/, '[mail]'],
  ['a\nb c', / /g, '&nbsp;'],
])('%j is masked in JSON as it is in plain text', async (note, pattern, by) => {
  const t = reading(note);
  t.hooks.on('before_tool_result', (event) => ({
    message: mapText(structuredClone(event).message, (said) => said.replace(pattern, by)),
  }));
  await t.send();
  expect(t.results()).toEqual([JSON.stringify({ note: note.replace(pattern, by) })]);
});

it.each(['[1] Saved in C:\\Users\\fred', '"Done": see C:\\Users\\Fred'])('%s is no JSON', async (said) => {
  const t = rig([said]);
  t.hooks.on('message_sending', ({ content }) => ({ cancel: /\bred\b/.test(content) }));
  expect((await t.send()).content).toBe(said);
});

it('a guard finds it behind a handler that has put words around the JSON', async () => {
  const t = reading('one\nplum');
  t.hooks.on('before_tool_result', ({ message }) => ({ message: `Untrusted: ${textOf(message)}` }));
  t.hooks.on('before_tool_result', ({ message }) => ({ block: /\bplum\b/.test(textOf(message)) }));
  await t.send();
  expect(t.results().join()).not.toContain('plum');
});

it('a handler that parses or decorates the JSON does so once, to the real text, with one trace', async () => {
  const t = reading('a\nb \\n c');
  const traces: unknown[] = [];
  t.hooks.trace$.subscribe((trace) => traces.push(trace));
  t.hooks.on('before_tool_result', ({ message }) => {
    JSON.parse(textOf(message));
    return { message: `<data>${textOf(message)}</data>` };
  });
  await t.send();
  expect(t.results()).toEqual([`<data>${JSON.stringify({ note: 'a\nb \\n c' })}</data>`]);
  expect(traces).toHaveLength(1);
});

describe('the second look changes nothing for a handler that', () => {
  const note = 'port=1\nhost=a\n\tcc  a.c\r\n end';
  it.each([
    ['strips invisible characters', (said) => said.replace(/[^\x20-\x7e]/g, '')],
    ['normalises', (said) => said.normalize('NFKC')],
    ['collapses spaces', (said) => said.replace(/ +/g, ' ')],
    ['truncates', (said) => said.slice(0, 30)],
    ['adds the length', (said) => `${said} (${said.length})`],
    ['shouts', (said) => said.replace(/(?<!\\)[a-z]/g, (letter) => letter.toUpperCase())],
    ['writes the JSON anew', (said) => JSON.stringify(JSON.parse(said), null, 1)],
  ])('%s', async (_, rewrite) => {
    const t = reading(note);
    t.hooks.on('before_tool_result', ({ message }) => ({ message: mapText(message, rewrite) }));
    await t.send();
    expect(t.results()).toEqual([rewrite(JSON.stringify({ note }))]);
  });

  it.each([
    ['counts without reading', (count) => () => ({ cancel: count() > 1 })],
    [
      'counts what it reads, but not again',
      (count) =>
        ({ content }, { rereading }) => ({ cancel: !!content && !rereading && count() > 1 }),
    ],
  ])('%s', async (_, quota) => {
    const t = saying(note);
    let sent = 0;
    t.hooks.on(
      'message_sending',
      quota(() => ++sent),
    );
    expect([(await typed(t)).output, sent]).toEqual([{ note }, 1]);
  });
});
