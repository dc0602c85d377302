import { createHooks } from 'turnstream';
import { guardModel, guardTools } from 'turnstream/ai-sdk';
import { redact } from 'turnstream/plugins';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { recordingLogger } from '../../support/logger.js';
import { app, call, finish, PAIR, STREAMS } from './rig.js';

const [KIM, CARD] = ['kim@example.test', '4111 1111 1111 1111'];

describe.each(STREAMS)('redact under version $version', ({ sdk, Mock, version }: any) => {
  /** The model calls `mail` with what `input` makes of the placeholder that it has read. */
  async function run(messages: object[], input: (placeholder: string) => object, guard?) {
    const hooks = createHooks({ logger: recordingLogger() });
    hooks.use(redact());
    if (guard) hooks.on('before_tool_call', guard);
    const [prompts, got, parts] = [[], [], []] as any[][];
    const doStream = async ({ prompt }) => {
      const [placeholder] = /\[redacted email \w+\]/.exec(JSON.stringify(prompt)) ?? [];
      const json = JSON.stringify(input(placeholder));
      const call = [
        { type: 'tool-input-start', id: 'c', toolName: 'mail' },
        ...json.match(/.{1,5}/g).map((delta) => ({ type: 'tool-input-delta', id: 'c', delta })),
        { type: 'tool-input-end', id: 'c' },
        { type: 'tool-call', toolCallId: 'c', toolName: 'mail', input: json },
        finish('tool-calls'),
      ];
      return { stream: (ReadableStream as any).from(prompts.push(prompt) === 1 ? call : [finish()]) };
    };
    const inputSchema = z.object({ to: z.email(), note: z.string().default('none') });
    const mail = sdk.tool({ inputSchema, execute: (params) => (got.push(params), params) });
    const ctx = { sessionKey: 's' };
    const { fullStream } = sdk.streamText({
      model: guardModel(hooks, new Mock({ doStream }), ctx),
      tools: guardTools(hooks, { mail }, ctx),
      [version === 6 ? 'system' : 'instructions']: 'Ours is help@example.test',
      messages,
      stopWhen: sdk.stepCountIs(3),
    });
    for await (const part of fullStream) parts.push(part);
    return {
      got,
      sent: JSON.stringify(prompts),
      shown: JSON.stringify(parts, (_, value) => (value instanceof Error ? value.message : value)),
    };
  }

  it('keeps the prompt and the app’s history from the provider, and the tool gets the address', async () => {
    const history = [
      { role: 'user', content: `My card is ${CARD}` },
      { role: 'assistant', content: 'Noted' },
    ];
    const t = await run([...history, { role: 'user', content: `Write to ${KIM}` }], (to) => ({ to }));
    expect(t.got).toEqual([{ to: KIM, note: 'none' }]);
    expect(t.sent + t.shown).not.toMatch(/kim@|4111/);
    expect(t.sent).toContain('Ours is help@example.test');
  });

  it('keeps what the model writes into a call from the page, and runs the call as written', async () => {
    const t = await run([{ role: 'user', content: 'Go' }], () => ({ to: 'help@example.test', note: CARD }));
    expect(t.got).toEqual([{ to: 'help@example.test', note: CARD }]);
    expect(t.shown).toContain('tool-input-delta');
    expect(t.shown).not.toMatch(/4111|help@/);
  });

  it('gives the tool an address from an earlier message, which this process has not seen', async () => {
    const said = [
      ['user', `I am ${KIM}`],
      ['assistant', 'Shall I write?'],
      ['user', 'Yes'],
    ];
    const t = await run(
      said.map(([role, content]) => ({ role, content })),
      (to) => ({ to }),
    );
    expect(t.got).toMatchObject([{ to: KIM }]);
  });

  it('masks the reason of a veto for the page', async () => {
    const veto = ({ params }) => ({ block: true, blockReason: `${params.to} has opted out` });
    const t = await run([{ role: 'user', content: KIM }], (to) => ({ to }), veto);
    expect(t.shown).toMatch(/\[redacted email \w+\] has opted out/);
  });

  it('still checks the restored arguments', async () => {
    const t = await run([{ role: 'user', content: KIM }], (note) => ({ to: 'nobody', note }));
    expect([t.got, t.sent]).toEqual([[], expect.stringContaining('are invalid')]);
  });
});

describe.each(PAIR)('a name that the app repairs, under version $version', (way) => {
  const inputSchema = z.object({ to: z.string() });
  const script = ({ prompt }) =>
    prompt.length > 1 ? 'Done' : call({ to: /\[redacted email \w+\]/.exec(JSON.stringify(prompt))![0] }, 'Refund');
  const options = {
    prompt: `I am ${KIM}`,
    experimental_repairToolCall: async ({ toolCall }) => ({ ...toolCall, toolName: 'refund' }),
  };

  it('gives a guarded tool the real value, in the same turn', async () => {
    const t = app(way, script, { plugins: [redact()], refund: { inputSchema } });
    t.spy('before_agent_run');
    const { everything } = await t.run(options);
    expect([t.ran(), t.told('turn_end').length, everything.includes(`"to":"${KIM}`)]).toEqual([
      [{ to: KIM }],
      1,
      false,
    ]);
  });

  it('gives it to a tool that the client runs', async () => {
    const refund = { inputSchema, execute: undefined };
    const { content } = await app(way, script, { plugins: [redact()], refund, ctx: { unguarded: ['refund'] } }).run(
      options,
    );
    expect(content).toMatchObject([{ type: 'tool-call', input: { to: KIM } }]);
  });
});
