import { catchError, firstValueFrom, map, NEVER, of, race, retry } from 'rxjs';
import { createAgent, textOf, TurnError } from 'turnstream';
import { marbles } from 'turnstream/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { brief, calling, replacing, rig, slowly, STOP, text, throwing, tool } from './rig.js';

describe('ask', () => {
  it('is cold, and a race takes the quickest and aborts the rest', () =>
    marbles(({ expectObservable, flush }) => {
      const [slow, quick] = [rig([slowly(9, 'Slow')]), rig([slowly(2, 'Quick')])];
      const asked = [slow, quick].map(({ agent }) => agent.ask('Hi'));
      expect(slow.events).toEqual([]);
      expectObservable(race(asked).pipe(map(({ content }) => content))).toBe('--(q|)', { q: 'Quick' });
      flush();
      expect(slow.told('turn_end')).toMatchObject([{ at: 2, outcome: { status: 'aborted' } }]);
    }));

  it('fails with the outcome, so that retry and catchError work', async () => {
    const t = rig([new Error('503'), 'Hi', new Error('503')]);
    expect(await firstValueFrom(t.agent.ask('Hello').pipe(retry(1)))).toMatchObject({ content: 'Hi' });
    const error = await firstValueFrom(t.agent.ask('Hello').pipe(catchError(of)));
    expect(error).toBeInstanceOf(TurnError);
    expect(error).toMatchObject({
      message: 'The turn ended as failed (model_failed): 503',
      outcome: { status: 'failed' },
    });
  });

  it('with no session stores and delivers nothing, of its children too, and is still guarded', async () => {
    const t = rig([calling('sessions_spawn', { task: 'Go' }, { text: 'Wait' }), 'Child', 'PLUM'], {
      subagents: true,
      store: { open: throwing('opened'), read: () => [] },
    });
    t.hooks.on('message_sending', ({ content }) => ({ content: content.replace('PLUM', '*') }));
    const sent = t.watch('message_sent');
    expect(await firstValueFrom(t.agent.ask({ content: 'Hello' }))).toMatchObject({ content: '*' });
    expect(textOf(t.model.requests[2].messages.at(-1))).toBe('Child');
    expect([...t.deliveries, ...sent]).toEqual([]);
  });

  it('with a session is a turn like any other, whose Void handlers outlive it', async () => {
    const t = rig(['Hi']);
    let signal;
    t.hooks.on('llm_input', (_, ctx) => void (signal = ctx.signal));
    await firstValueFrom(t.agent.ask({ sessionKey: 's', content: 'Hello' }));
    expect(brief(t.stored())).toEqual(['user: Hello', 'assistant: Hi']);
    expect(t.delivered()).toEqual(['Hi']);
    expect(signal.aborted).toBe(false);
  });

  it('gives the usage and its cost', async () => {
    const usage = { input: 3, output: 4, costUsd: 0.25 };
    const t = rig([calling('echo', {}, { usage }), { text: 'Done', usage }]);
    expect((await firstValueFrom(t.agent.ask('Hi'))).usage).toMatchObject({ total: 14, costUsd: 0.5 });
  });
});

describe('output', () => {
  const output = z.object({ card: z.string(), count: z.string().transform(Number) });
  const asking = (t) => t.send('Hello', {}, { output });

  it('is asked for as plain JSON Schema, is not streamed, and is parsed', async () => {
    const t = rig([{ text: ['```json\n{ "card": "a",', ' "count": "2" }\n```'] }, { text: ['A', 'B'] }]);
    expect(await asking(t)).toMatchObject({ content: '{"card":"a","count":"2"}', output: { card: 'a', count: 2 } });
    const properties = { card: { type: 'string' }, count: { type: 'string' } };
    expect(t.model.requests[0].responseFormat).toEqual({
      type: 'json',
      schema: { type: 'object', properties, required: ['card', 'count'] },
    });
    await t.send();
    expect(t.shown()).toEqual(['{"card":"a","count":"2"}', 'A', 'B']);
  });

  it('that does not fit goes back to the model, up to the limit', async () => {
    const t = rig(['Sure!', '{"card":7}', '{"card":"a","count":"1"}', 'No', 'No', 'No'], { limits: { revisions: 2 } });
    expect(await asking(t)).toMatchObject({ output: { count: 1 } });
    expect(textOf(t.model.requests[2].messages.at(-1))).toContain('card: Invalid input');
    expect(await asking(t)).toMatchObject({ status: 'failed', code: 'invalid_output' });
    expect(t.model.requests).toHaveLength(6);
    expect(JSON.stringify([t.stored(), t.delivered()])).not.toMatch(/Sure|"No"/);
  });

  it('hides nothing from a guard by an escape, and is parsed from what the guards leave', async () => {
    const t = rig([String.raw`{"card":"\u0034242","count":"1"}`]);
    t.hooks.on('message_sending', ({ content }) => ({ content: content.replace('4242', '****') }));
    expect((await asking(t)).output.card).toBe('****');
    expect(textOf(t.stored()[1])).toContain('4242');
  });

  it('that a guard breaks fails at once, and is not delivered', async () => {
    const t = rig(['{"card":"a","count":"1"}']);
    t.hooks.on('message_sending', ({ content, kind }) => (kind === 'final' ? { content: `${content} ☂` } : undefined));
    expect(await asking(t)).toMatchObject({ status: 'failed', code: 'invalid_output' });
    expect(t.deliveries).toMatchObject([{ kind: 'notice' }]);
  });

  it.each([
    ['a pipe without review', ['No'], { turn: replacing(() => ({ review: (turn$) => turn$ })) }],
    ['a pipe without send', ['{"card":"a","count":"1"}'], { turn: replacing(() => ({ send: (turn$) => turn$ })) }],
  ])('is never missing from a reply, even in %s', async (_, script, options) => {
    expect(await asking(rig(script, options))).toMatchObject({ code: 'invalid_output' });
  });

  it('may check asynchronously, and must be a schema', async () => {
    const free = z.string().refine(async (name) => name !== 'taken');
    expect((await rig(['"taken"', '"free"']).send('Hi', {}, { output: free })).output).toBe('free');
    await expect(rig().send('Hi', {}, { output: { type: 'object' } })).rejects.toThrow('It is not a schema');
  });
});

describe('a message', () => {
  it('passes its settings on, and forces a call only until there has been one', async () => {
    const t = rig([calling('echo'), 'Done', 'Plain']);
    await t.send('Hi', { settings: { temperature: 0, toolChoice: 'required' } });
    await t.send();
    expect(t.model.requests.map(({ settings }) => settings)).toEqual([
      { temperature: 0, toolChoice: 'required' },
      { temperature: 0, toolChoice: 'auto' },
      undefined,
    ]);
  });

  it('gives its locals to all who act for it, and to no store, event or model', async () => {
    const locals: any = { tenant: 'PLUM', huge: 'x'.repeat(2_000_000) };
    locals.self = locals;
    const seen: unknown[] = [];
    const note = (answer?) => (_, ctx) => (seen.push(ctx.locals), answer);
    const nested = tool((_, ctx) => t.agent.ask('Inner', { parent: ctx }).pipe(map(({ content }) => content)));
    const calls = [{ name: 'spy' }, { name: 'sessions_spawn', arguments: { task: 'Go' } }, { name: 'nested' }];
    const t = rig([{ toolCalls: calls }, 'Child', 'Inner', 'Done'], {
      subagents: true,
      tools: { spy: tool(note('ok')), nested },
      approve: note('allow-once'),
      deliver: note(),
    });
    t.hooks.on('before_agent_run', note());
    t.hooks.on('before_tool_call', note({ requireApproval: { title: 'Spy?' } }), { matcher: ['spy'] });
    expect(await t.send('Hi', { locals })).toMatchObject({ content: 'Done' });
    expect(seen.map((one) => one === locals)).toEqual(Array(7).fill(true));
    expect(Object.isFrozen(locals)).toBe(false);
    expect(JSON.stringify([t.events, t.store.read('s'), t.model.requests])).not.toContain('PLUM');
  });

  it('stores and sends its files, within the limit on media', async () => {
    const file = { data: 'JVBERi0=', mimeType: 'application/pdf', name: 'bill.pdf' };
    const t = rig(['Hi'], { limits: { imageChars: 10 } });
    await t.send('Read', { files: [file] });
    expect(t.model.requests[0].messages[0].content).toEqual([text('Read'), { type: 'file', ...file }]);
    expect(await t.send('Read', { files: [file, file] })).toMatchObject({ code: 'too_large' });
  });

  it('with fields of the wrong type is refused, and each is named', async () => {
    await expect(rig().send('Hi', { files: 'a.pdf', whenBusy: 7, settings: { temprature: 0 } })).rejects.toThrow(
      /files: Give a list.*Did you mean "temperature".*whenBusy: /,
    );
  });
});

describe('a tool', () => {
  const standard = (more: object) =>
    Object.assign(() => undefined, { '~standard': { version: 1, vendor: 'acme', ...more } });

  it('may have any Standard Schema that gives JSON Schema', async () => {
    const parameters = standard({
      validate: ({ n }) =>
        typeof n === 'number' ? { value: { n: n + 1 } } : { issues: [{ message: 'no number', path: [{ key: 'n' }] }] },
      jsonSchema: { input: () => ({ $schema: 'x', type: 'object' }) },
    });
    const t = rig([{ toolCalls: [1, 'a'].map((n) => ({ name: 'add', arguments: { n } })) }, 'Done'], {
      tools: { add: tool(({ n }) => n, { parameters }) },
    });
    await t.send();
    expect(t.model.requests[0].tools[1].parameters).toEqual({ type: 'object' });
    expect(t.results()).toEqual(['2', 'The arguments of add are invalid: n: no number']);
  });

  it('may check asynchronously, before its final guard', async () => {
    const parameters = z.object({
      name: z
        .string()
        .trim()
        .refine(async (name) => name !== 'root', 'reserved'),
    });
    const t = rig([{ toolCalls: [' ada ', 'root'].map((name) => ({ name: 'greet', arguments: { name } })) }, 'Done'], {
      tools: { greet: tool(({ name }) => name, { parameters }) },
    });
    const seen: unknown[] = [];
    t.hooks.on('before_tool_call', ({ params }) => void seen.push(params), { final: true });
    await t.send();
    expect(t.results()).toEqual(['ada', expect.stringContaining('name: reserved')]);
    expect(seen).toEqual([{ name: 'ada' }]);
  });

  it('with a zod 3 schema is refused at the start, by that name', async () => {
    const { z: z3 } = await import('zod/v3');
    const tools = { old: tool(() => '', { parameters: z3.object({}) }) };
    expect(() => createAgent({ model: () => NEVER, tools })).toThrow(
      'it is a zod 3 schema, which cannot give JSON Schema. Use zod 4',
    );
  });

  const pause = () => new Promise((resolve) => setTimeout(resolve, 5));
  it.each([
    [
      'yields',
      async function* () {
        yield 'one';
        yield 'two';
        await pause();
        yield 'done';
      },
    ],
    [
      'returns',
      async function* () {
        yield 'one';
        await pause();
        yield 'two';
        return 'done';
      },
    ],
    [
      'is not async, and yields',
      function* () {
        yield* ['one', 'two', 'done'];
      },
    ],
    [
      'comes in a promise, and yields',
      async () =>
        (async function* () {
          yield* ['one', 'two', 'done'];
        })(),
    ],
  ])('that is a generator and %s its result tells of the other values', async (_, execute) => {
    const t = rig([calling('work'), 'Done'], { tools: { work: tool(execute) } });
    await t.send();
    expect(t.results()).toEqual(['done']);
    expect(t.told('tool_progress').map(({ value }) => value)).toEqual(['one', 'two']);
  });

  it('that gives a stream is not taken for a generator', async () => {
    const t = rig([calling('work'), 'Done'], { tools: { work: tool(() => new Response('text').body) } });
    await t.send();
    expect(t.results()).toEqual([expect.not.stringContaining('"0":')]);
  });

  it('that is a generator tells of progress while it waits, and is ended by an abort', async () => {
    let ended;
    const over = new Promise((resolve) => (ended = resolve));
    async function* work() {
      try {
        for (;;) yield await pause().then(() => 'working');
      } finally {
        ended();
      }
    }
    const t = rig([calling('work')], { tools: { work: tool(work) } });
    t.agent.events$.subscribe(({ type }) => type === 'tool_progress' && t.agent.abort('s'));
    expect(await t.send()).toMatchObject({ status: 'aborted' });
    await over;
    expect(t.told('tool_progress')).toHaveLength(1);
  });

  it.each(['agent_turn_prepare', 'before_agent_start', 'before_prompt_build'])(
    'is not on offer once a %s handler has failed closed',
    async (point) => {
      const t = rig([[text('Hi'), STOP]]);
      t.hooks.on(point, throwing(), { onError: 'block' });
      expect(await t.send()).toMatchObject({ status: 'replied' });
      expect(t.model.requests[0].tools).toEqual([]);
    },
  );
});
