import fc from 'fast-check';
import { createAgent, createHooks, memoryStore, textOf } from 'turnstream';
import { audit, redact } from 'turnstream/plugins';
import { logTo } from 'turnstream/taps';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { Kept } from '../../src/plugins/redact/kept.js';
import { Redaction } from '../../src/plugins/redact/redaction.js';
import { rig, tool } from '../agent/rig.js';
import { KEY, KIM, PLACEHOLDER, reading } from './reading.js';

const PASSWORD = 'Plum7tree9';
const CARD = '4111 1111 1111 1111';

function shop(model, options: object = {}, { file = '', plugins = [], ...more }: any = {}) {
  const got: any[] = [];
  const tools = {
    mail: tool((params) => (got.push(params), `Sent to ${params.to}`), {
      parameters: z.looseObject({ to: z.email() }),
    }),
    post: tool((params) => (got.push(params), 'Posted')),
    read_file: tool(() => file),
    write_file: tool(({ text }) => (got.push(text), 'Written')),
    login: tool(({ password }) => (got.push(password), `Tried ${password}, and it failed`)),
  };
  const t = rig(model, { newId: undefined, toolEvents: true, tools, ...more });
  for (const plugin of [redact(options), ...plugins]) t.hooks.use(plugin);
  const kept = () => JSON.stringify([model.requests, t.store.read('s'), t.logger]);
  return { ...t, got, kept };
}

describe('an address that the sender typed', () => {
  it('reaches the tool and its guards, and neither the model nor the transcript', async () => {
    const t = shop(
      reading(
        ([to]) => ['mail', { to }],
        ([to]) => `Sent to ${to}.`,
      ),
    );
    const judged = t.watch('before_tool_call');
    await t.send(`Send the invoice to ${KIM}`);
    expect([t.got, judged[0].event.params]).toEqual([[{ to: KIM }], { to: KIM }]);
    expect(t.kept()).not.toContain(KIM);
    expect(new Set(t.kept().match(PLACEHOLDER)).size).toBe(1);
    expect([
      t.shown().join(''),
      t.delivered(),
      t.told('tool_call')[0].params,
      textOf(t.told('tool_result')[0]),
    ]).toEqual(['Sent to [redacted].', ['Sent to [redacted].'], { to: '[redacted]' }, 'Sent to [redacted]']);
    expect((await t.agent.history('s', { shown: true })).map(textOf)).toEqual([
      'Send the invoice to [redacted]',
      'Sent to [redacted].',
    ]);
  });

  it('reaches a tool as a list’s item, and so does a phone number', async () => {
    const model = reading((both) => ['post', { to: both }]);
    const t = shop(model, { patterns: ['emails', 'phones'] });
    await t.send(`Tell ${KIM} and +1 415 555 0132`);
    expect([t.got, t.kept()]).toEqual([[{ to: [KIM, '+1 415 555 0132'] }], expect.not.stringMatching(/kim@|555 0132/)]);
  });

  it('reaches the tool of the agent that a turn is handed to', async () => {
    const model = reading(['handoff', { agent: 'billing' }], ([to]) => ['mail', { to }]);
    const billing = { systemPrompt: 'Bills', tools: { mail: tool((params) => (t.got.push(params), 'Sent')) } };
    const t = shop(model, {}, { handoffs: ['billing'], agents: { billing } });
    await t.send(`Write to ${KIM}`);
    expect([model.requests[1].systemPrompt, t.got]).toEqual(['Bills', [{ to: KIM }]]);
    expect(t.kept()).not.toContain(KIM);
  });

  it('reaches a tool when only a summary still has it', async () => {
    const model = reading(
      'Noted',
      'Yes',
      ([to]) => `They are at ${to}`,
      ([to]) => ['mail', { to }],
    );
    const t = shop(model);
    await t.send(`Mine is ${KIM}`);
    await t.send('Are you there?');
    expect(await t.agent.compact('s')).toMatchObject({ compacted: true });
    await t.send('Write to me');
    expect(model.requests.at(-1).messages.map(textOf).join()).not.toContain('Mine is');
    expect([t.got, t.kept()]).toEqual([[{ to: KIM }], expect.not.stringContaining(KIM)]);
  });

  it('is shown to people under reveal, and other kinds are not', async () => {
    const t = shop(
      reading(([to, card]) => `${to} paid with ${card}`),
      { reveal: ['emails'] },
    );
    await t.send(`${KIM}, ${CARD}`);
    expect([t.shown().join(''), t.delivered()[0]]).toEqual(Array(2).fill(`${KIM} paid with [redacted]`));
    expect((await t.agent.history('s', { shown: true })).map(textOf)).toEqual([`${KIM}, [redacted]`, t.delivered()[0]]);
    expect(t.kept()).not.toContain(KIM);
  });

  it.each([
    ['inside a longer text', KIM, {}, (to) => ({ url: `https://example.test/?q=${to}` })],
    ['in another sender’s turn', KIM, { senderId: 'eve' }, (to) => ({ to })],
    ['in a webhook’s turn', KIM, { trigger: 'webhook' }, (to) => ({ to })],
    ['if it is a card', CARD, {}, (to) => ({ to })],
    ['with a bracket lost', KIM, {}, (to) => ({ to: to.slice(1) })],
    ['encoded', KIM, {}, (to) => ({ to: encodeURIComponent(to) })],
    ['as a name', CARD, {}, (to) => ({ [to]: 1 })],
  ])('is refused %s', async (_, typed, second, params) => {
    const t = shop(reading('Noted', ([to]) => ['post', params(to)], 'Sorry'));
    await t.send(`Mine is ${typed}`);
    await t.send('Go on', second);
    expect([t.got, t.results()[0]]).toEqual([[], expect.stringContaining('hidden from you')]);
    expect(t.logger.warnings).toEqual([expect.stringContaining('restore')]);
  });

  it.each([
    ['a tool’s result', 'Hello', {}],
    ['a forward', 'Hello', { quoted: [{ from: 'Eve', text: KIM }] }],
    ['another model’s text', KIM, { trusted: false }],
  ])('is not one from %s', async (_, content, more) => {
    const t = shop(
      reading(
        () => ['read_file', {}],
        ([to]) => ['mail', { to }],
        'Sorry',
      ),
      {},
      { file: KIM },
    );
    await t.send(content, more);
    expect([t.got, t.logger.warnings[0]]).toEqual([[], expect.stringContaining('restore: ["mail"]')]);
  });
});

describe('restore', () => {
  const PEM = `-----BEGIN PRIVATE KEY-----\n${'MIIEvQIBADANBgkqhkiG9w0BAQEFAASC'.repeat(2)}\n-----END PRIVATE KEY-----`;
  const RESTORE = { restore: ['write_*', 'login'] };

  it.each([
    ['a .env file', `PORT=80\r\nDB_PASSWORD=${PASSWORD}\r\nKEY="${PEM.replaceAll('\n', '\\n')}"\r\n`],
    ['JSON', `{ "name": "caf\\u00e9", "private_key": ${JSON.stringify(PEM)}, "owner": "kim\\u0040example.test" }`],
    ['a key', `${PEM}\n`],
  ])('writes %s back to the byte, read as text or inside an object', async (_, file) => {
    for (const [output, content] of [
      [file, (last) => last],
      [{ file }, (last) => JSON.parse(last).file],
    ] as const) {
      const model = reading(
        () => ['read_file', {}],
        (_, last) => ['write_file', { text: content(last) }],
        'Done',
      );
      const t = shop(model, RESTORE, { file: output });
      await t.send();
      expect(t.got).toEqual([file]);
      expect(t.kept()).not.toMatch(/Plum7|MIIEvQ|example\.test/);
    }
  });

  it('masks a value that the tool repeats without its key, and in what guards remember', async () => {
    let calls;
    const watcher = function watcher(api) {
      const [earlier, stateOf] = [api.earlierCalls(['login']), api.sessionState(() => new Set())];
      api.on('after_tool_call', ({ params }, ctx) => stateOf(ctx).add(params.password));
      api.on('agent_end', (_, ctx) => (calls = [earlier(ctx), stateOf(ctx)]));
    };
    const t = shop(
      reading(([password]) => ['login', { password }], 'No', 'Hi'),
      RESTORE,
      { plugins: [watcher] },
    );
    await t.send(`DB_PASSWORD=${PASSWORD}`);
    await t.send();
    expect([t.got, t.kept()]).toEqual([[PASSWORD], expect.not.stringContaining(PASSWORD)]);
    expect(calls).toEqual([[expect.objectContaining({ params: { password: PASSWORD } })], new Set([PASSWORD])]);
    expect(calls[0][0].masked).toBeUndefined();
  });

  it('leaves a placeholder that a plugin has stored as it is', async () => {
    const seen: string[] = [];
    const notes = function notes(api) {
      const stateOf = api.sessionState(() => ({ said: '' }));
      api.on(
        'llm_input',
        ({ prompt }, ctx) => (seen.push(stateOf(ctx).said), (stateOf(ctx).said ||= `${prompt} ${KIM}`)),
      );
    };
    const t = shop(reading('a', 'b'), {}, { plugins: [notes] });
    await t.send(CARD);
    await t.send();
    expect(seen[1]).toBe(`${textOf(t.stored()[0])} ${KIM}`);
    expect(t.kept()).not.toContain(KIM);
  });

  it.each([
    ['the same key', KEY, KEY, [PASSWORD]],
    ['another key', KEY, `${KEY}!`, []],
    ['no key', undefined, undefined, []],
  ])('after a restart, with %s', async (_, before, after, got) => {
    const store = memoryStore();
    await shop(reading('Noted'), { ...RESTORE, key: before }, { store }).send(`DB_PASSWORD=${PASSWORD}`);
    const t = shop(
      reading(([password]) => ['login', { password }], 'Done'),
      { ...RESTORE, key: after },
      { store },
    );
    await t.send('Log in, says ann@example.test');
    expect(t.got).toEqual(got);
    expect(new Set(t.kept().match(PLACEHOLDER)).size).toBe(2);
    expect(t.kept()).not.toContain(PASSWORD);
  });

  it('marks an earlier call whose value is gone', async () => {
    const store = memoryStore();
    let calls;
    const plugins = [
      (api) => ((earlier) => api.on('agent_end', (_, ctx) => (calls = earlier(ctx))))(api.earlierCalls(['mail'])),
    ];
    await shop(
      reading(([to]) => ['mail', { to }], 'Sent'),
      {},
      { store, plugins },
    ).send(KIM);
    await shop(reading('Hi'), {}, { store, plugins }).send();
    expect(calls).toMatchObject([{ params: { to: expect.stringMatching(PLACEHOLDER) }, masked: true }]);
  });

  it('needs a key on a store that processes share', () => {
    const make = (options) => {
      const hooks = createHooks();
      hooks.use(redact(options));
      return createAgent({ hooks, model: reading(), store: { ...memoryStore(), shared: true } });
    };
    expect(() => make(RESTORE)).toThrow('redact has restore and no key');
    expect(make({ ...RESTORE, key: KEY }).load().running).toBe(0);
  });

  it('gives an approver the real value, and the call runs with it after a restart', async () => {
    const store = memoryStore();
    const asking = (api) =>
      api.on('before_tool_call', ({ params }) => ({
        requireApproval: { title: `Mail ${params.to}?`, deferred: true },
      }));
    const first = shop(
      reading(([to]) => ['mail', { to }], 'Asked'),
      {},
      { store, plugins: [asking] },
    );
    const [request] = (await first.send(KIM)).approvals;
    expect(request).toMatchObject({
      params: { to: KIM },
      shownParams: { to: '[redacted]' },
      shown: { title: 'Mail [redacted]?' },
    });
    const later = shop(reading('Sent'), {}, { store, plugins: [asking] });
    await later.agent.answer('s', request.id, 'allow-once');
    expect([later.got, later.kept()]).toEqual([[{ to: KIM }], expect.not.stringContaining(KIM)]);
  });

  it.each([false, true])(
    'works in a subagent, whose task carries the placeholder (background: %s)',
    async (background) => {
      const requests: any[] = [];
      const [parent, child] = [
        reading(([to]) => ['sessions_spawn', { task: `Mail ${to}`, background }], 'Done'),
        reading(
          ([to]) => ['mail', { to }],
          ([to]) => `Mailed ${to}`,
        ),
      ];
      const model = (request) =>
        (requests.push(request), textOf(request.messages[0]).startsWith('Mail') ? child : parent)(request);
      const t = shop(Object.assign(model, { requests }), { reveal: ['emails'] }, { subagents: true });
      await t.send(`Write to ${KIM}`);
      await t.agent.close();
      expect([t.got, t.kept()]).toEqual([[{ to: KIM }], expect.not.stringContaining(KIM)]);
      expect(t.delivered().includes(`Mailed ${KIM}`)).toBe(background);
    },
  );

  it('forgets the values with the session', async () => {
    const t = shop(reading('Noted'), { reveal: ['emails'] });
    await t.send(KIM);
    const entries = t.store.read('s');
    await t.agent.forget('s');
    const copy = t.store.open('s', { runId: 'copy', signal: new AbortController().signal });
    for (const entry of entries) copy.append(entry);
    copy.release();
    expect(textOf((await t.agent.history('s', { shown: true }))[0])).toBe('[redacted]');
  });
});

describe('a request', () => {
  it('has injected context masked, and our own system prompt as it is', async () => {
    const t = shop(reading('Hi'), {}, { systemPrompt: 'Complaints go to help@example.test.' });
    t.hooks.on('before_prompt_build', () => ({
      prependContext: `Card ${CARD}`,
      appendSystemContext: `Customer: ${KIM}`,
    }));
    await t.send();
    expect(t.kept()).not.toMatch(/4111|kim@/);
    expect(t.model.requests[0].systemPrompt).toMatch(
      /^Complaints go to help@example\.test\.\s+Customer: \[redacted email/,
    );
  });

  it('is not searched again for what an earlier one had', async () => {
    const t = shop(reading(...Array(31).fill('Noted')));
    for (let at = 0; at < 30; at++) await t.send(`Message ${at} from ${KIM}`);
    const push = vi.spyOn(Redaction.prototype, 'push');
    await t.send('The last');
    const searched = push.mock.calls.map(([text]) => text).join('');
    push.mockRestore();
    expect(searched).toContain('The last');
    expect(searched).not.toContain('Message');
  });
});

it('a placeholder says nothing of its value', async () => {
  const placeholderFor = async (address) => {
    const model = reading('Noted');
    await shop(model, {}, { newId: () => 'same' }).send(address);
    return textOf(model.requests[0].messages[0]).match(PLACEHOLDER)[0];
  };
  expect(await placeholderFor(KIM)).toBe(await placeholderFor('ada@example.test'));
});

it('past the limit on memory, the idlest session loses its values', () => {
  const kept = new Kept();
  const fill = (id) =>
    kept.add(kept.of(id, id), { text: 'x'.repeat(11e6), kind: 'custom', depth: 0, placeholder: id, tag: id });
  fill('busy');
  fill('idle');
  kept.of('busy', 'busy');
  fill('new');
  expect(['busy', 'idle', 'new'].map((id) => kept.of(id, id).byPlaceholder.size)).toEqual([1, 0, 1]);
});

it('masks a payload’s link', async () => {
  const t = shop(reading());
  const mediaUrl = `https://app:${PASSWORD}@files.example.test/a.png`;
  t.hooks.on('before_agent_reply', () => ({ handled: true, reply: { text: 'Here', mediaUrl } }));
  await t.send();
  expect(t.deliveries[0].payload.mediaUrl).toBe('https://app:[redacted]@files.example.test/a.png');
});

it('no value leaks or is mixed up, whatever the texts, tools and restarts', async () => {
  const value = fc.oneof(
    fc.nat(3).map((n) => ({ real: `user${n}@example.test`, written: `user${n}@example.test` })),
    fc.nat(3).map((n) => ({ real: `Plum${n}tree9x`, written: `DB_PASSWORD=Plum${n}tree9x` })),
    fc.nat(3).map((n) => ({ real: `Pear${n}tree9x`, written: `postgres://app:Pear${n}tree9x@db/shop` })),
    fc.constant({ real: CARD, written: CARD }),
  );
  const filler = fc.constantFrom(' and ', '\n', '\r\n', ' "so" ', ' \\n ', ' café ', ' [red] ', ' 😀 ');
  const text = fc.array(fc.tuple(value, filler), { minLength: 1, maxLength: 3 });
  const turn = fc.record({
    typed: text,
    file: text,
    restart: fc.boolean(),
    tool: fc.constantFrom('post', 'login'),
    pick: fc.nat(),
  });
  const written = (parts) => parts.map(([{ written }, after]) => written + after).join('');

  await fc.assert(
    fc.asyncProperty(fc.array(turn, { minLength: 1, maxLength: 4 }), fc.boolean(), async (turns, keyed) => {
      const store = memoryStore();
      const options = { restore: ['write_file', 'login'], ...(keyed && { key: KEY }) };
      const meanings = new Map<string, string>();
      const lines: unknown[] = [];
      let hooks;
      for (const { typed, file, restart, tool: name, pick } of turns) {
        if (restart || !hooks) {
          const log = (...line: unknown[]) => void lines.push(line);
          hooks = createHooks({ logger: { warn: log, error: log } });
          hooks.use(redact(options));
          hooks.use(audit({ write: log, text: 'guarded' }));
          hooks.use((api) => api.earlierCalls(['*']));
        }
        let picked: string;
        const learn = (masked: string, parts) =>
          masked.match(PLACEHOLDER).forEach((placeholder, at) => {
            const { real } = parts[at][0];
            expect(meanings.get(placeholder) ?? real).toBe(real);
            meanings.set(placeholder, real);
          });
        const model = reading(
          (_, last) => (learn(last, typed), ['read_file', {}]),
          (_, last) => (learn(last, file), ['write_file', { text: last }]),
          (all) => [name, { password: (picked = all[pick % all.length]) }],
          (all) => `I used ${all.join(', ')}`,
        );
        const got: unknown[] = [];
        const tools = {
          read_file: tool(() => written(file)),
          write_file: tool(({ text }) => (got.push(text), `Wrote ${text}`)),
          ...{ [name]: tool(({ password }) => (got.push(password), `Got ${password}`)) },
        };
        const t = rig(model, { hooks, store, newId: undefined, tools });
        const tap = logTo(
          {
            info: (...line) => lines.push(line),
            warn: vi.fn(),
            error: vi.fn(),
            debug: (...line) => lines.push(line),
          } as any,
          { agent: t.agent, hooks },
        );
        expect(await t.send(written(typed))).toMatchObject({ status: 'replied' });
        await t.agent.close();
        tap.unsubscribe();

        expect(got[0]).toBe(written(file));
        if (got.length > 1) expect(got[1]).toBe(meanings.get(picked));
        else expect(name === 'post' || !keyed).toBe(true);
        expect(t.shown().join('')).toBe(t.delivered().join(''));
        expect(t.delivered().join('')).toMatch(/^I used \[redacted\](, \[redacted\])*$/);
        expect(JSON.stringify([model.requests, store.read('s'), lines])).not.toMatch(/user\d@|tree9x|4111 /);
      }
      if (keyed) expect(new Set(meanings.values()).size).toBe(meanings.size);
    }),
    { seed: 26, numRuns: 60 },
  );
});
