// Checked by `npm run typecheck`: each `@ts-expect-error` fails the check if its line starts to compile.
import { map, of, type Observable } from 'rxjs';
import { createAgent, createHookRunner, createHooks, modifyingPoint, type Hooks, type Plugin } from 'turnstream';
import { syncHook } from 'turnstream/operators';
import { scriptedModel } from 'turnstream/testing';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

const hooks = createHooks();

hooks.on('message_sending', (event) => void expectTypeOf(event.content).toEqualTypeOf<string>());
hooks.on('message_sending', () => Promise.resolve({ cancel: true }));
hooks.on('message_sending', () => of({ content: 'x' }));
hooks.on('before_agent_run', () => ({ outcome: 'block', reason: 'no' }));
hooks.on('message_sent', () => 'anything');
hooks.on('before_message_write', ({ message }) => ({ message }));

// @ts-expect-error a wrong name
hooks.on('before_tool_cal', () => undefined);
// @ts-expect-error a wrong field type
hooks.on('message_sending', () => ({ content: 7 }));
// @ts-expect-error another point's result
hooks.on('message_sending', () => ({ block: true }));
// @ts-expect-error a claim has to say whether it is one
hooks.on('inbound_claim', () => ({ data: 1 }));
// @ts-expect-error a promise on a Sync point
hooks.on('before_message_write', () => Promise.resolve({ block: true }));
// @ts-expect-error a promise of nothing on a Sync point
hooks.on('tool_result_persist', () => Promise.resolve());
// @ts-expect-error an observable on a Sync point
hooks.on('before_message_write', () => of({ block: true }));
// @ts-expect-error a promise in the Sync operator
syncHook<string, { text?: string }>([() => Promise.resolve({ text: '' })]);
// @ts-expect-error not a Sync point
hooks.dispatchSync('message_sent', { to: '', content: '', success: true });
// @ts-expect-error an event with a field missing
void hooks.dispatch('message_sending', { to: 'ada' });

expectTypeOf(hooks.dispatchSync('before_message_write', { message: 'text' }).block).toEqualTypeOf<
  boolean | undefined
>();
expectTypeOf(
  of({ to: '', content: '', extra: 1 }).pipe(
    hooks.stage('message_sending'),
    map(({ event, result }) => result?.content ?? event.extra),
  ),
).toEqualTypeOf<Observable<string | number>>();

const own = createHooks({
  points: {
    before_refund: modifyingPoint<{ cents: number }, { cents?: number }>({
      result: z.object({ cents: z.number().optional() }),
    }),
    message_sending: { until: ({ content }) => content === '' },
  },
});
own.on('before_refund', ({ cents }) => ({ cents: cents * 2 }));
own.on('message_sending', ({ content }) => ({ content }));
// @ts-expect-error a wrong result on a point of your own
own.on('before_refund', () => ({ cents: '2' }));
// @ts-expect-error that point belongs to other hooks
hooks.on('before_refund', () => undefined);
expectTypeOf(createHookRunner(own).runBeforeRefund).returns.resolves.toEqualTypeOf<{ cents?: number } | undefined>();

// Hooks with points of their own go wherever plain ones do, and take plain plugins.
declare const plugin: Plugin;
own.use(plugin);
export const plain: Hooks = own;

createAgent({
  hooks: own,
  model: scriptedModel([]),
  tools: {
    add: {
      description: '',
      parameters: z.object({ a: z.number() }),
      execute: (params) => expectTypeOf(params).toEqualTypeOf<{ a: number }>(),
    },
  },
});

/* eslint-disable @typescript-eslint/require-await -- an async function's literal answer must keep its type */
hooks.on('before_agent_run', async () => ({ outcome: 'block', reason: 'no' }));
hooks.on('before_agent_finalize', async ({ stopHookActive }) => (stopHookActive ? undefined : { action: 'revise' }));
// @ts-expect-error an async function on a Sync point
hooks.on('before_message_write', async () => ({ block: true }));
