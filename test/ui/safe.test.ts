import { describe, expect, it, vi } from 'vitest';
import { CLIENTS, until } from './clients.js';
import { calling, SECRET, site } from './site.js';

const down = () => Promise.reject(new Error(SECRET));

describe.each(Object.keys(CLIENTS) as (keyof typeof CLIENTS)[])('%s', (kind) => {
  it.each(['length', 'refusal'])('can tell that a reply stopped on %s, after a reload too', async (stopReason) => {
    const t = await site(kind, [
      [
        { type: 'text', text: 'Half a' },
        { type: 'finish', stopReason },
      ],
      'Whole',
    ]);
    const page = t.open();
    const cut = ({ client }) =>
      client.messages.filter(({ role }) => role === 'assistant').map(({ metadata }) => metadata?.stopReason);
    await page.send('One');
    if (kind === 'AG-UI') expect(t.sent()).toContain(`"result":{"status":"replied","stopReason":"${stopReason}"}`);
    else expect(cut(page)).toEqual([stopReason]);
    await page.send('Two');
    const again = t.open();
    await again.load();
    expect(cut(again)).toEqual([stopReason, undefined]);
  });

  it.each(['before_agent_run', 'before_agent_finalize', 'reply_payload_sending', 'message_sending'])(
    'is shown no reply, then or after a reload, if a guard on %s fails',
    async (point) => {
      const t = await site(kind, [SECRET]);
      t.hooks.on(point as never, down as never);
      const page = t.open();
      await page.send('Hello');
      expect(page.ending().code).toBe('guard_failed');
      await t.open().load();
      expect(t.sent()).not.toContain(SECRET);
    },
  );

  it('is shown no draft that a reviewer keeps rejecting', async () => {
    const t = await site(kind, Array(4).fill(SECRET));
    t.hooks.on('before_agent_finalize', () => ({ action: 'revise', reason: 'No' }));
    const page = t.open();
    await page.send('Hello');
    expect(page.ending().status).toBe('cancelled');
    await t.open().load();
    expect(t.sent()).not.toContain(SECRET);
  });

  it.each(['before_tool_call', 'before_tool_result', 'tool_result_persist', 'before_message_write'])(
    "is shown no tool's result if a guard on %s fails",
    async (point) => {
      const t = await site(kind, [calling(['refund']), 'Done'], { toolResults: true });
      t.hooks.on(point as never, ((event) => (event.message?.role === 'user' ? undefined : JSON.parse('{'))) as never);
      await t.open().send('Refund');
      expect(t.model.requests).not.toEqual([]);
      expect(t.sent()).not.toContain('Refunded');
    },
  );

  it.each([
    ['throws', () => JSON.parse('{')],
    ['rejects', down],
  ])('is answered though the logger %s', async (_, error) => {
    const fallback = vi.spyOn(console, 'error').mockImplementation(() => undefined);
    const t = await site(kind, [new Error('No model'), 'Hello'], { logger: { warn: error, error } });
    const page = t.open();
    await page.send('One');
    await until(() => expect(fallback.mock.calls.join()).toContain('No model'));
    await page.send('Two');
    expect(page.lines().at(-1)).toBe('assistant: Hello');
    fallback.mockRestore();
  });

  it('is not asked if canApprove rejects', async () => {
    const t = await site(kind, [calling(['refund']), 'Sorry'], { grant: { canApprove: down } });
    t.ask();
    const page = t.open();
    await page.send('Refund');
    expect(page.asks()).toEqual([]);
    expect(t.refund).not.toHaveBeenCalled();
  });
});
