// Misbehaves as each job's name asks, and tells the soak what the gateway's process holds.
import { appendFileSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { getHeapCodeStatistics } from 'node:v8';
import { defineTool, type PluginApi } from 'turnstream';
import { z } from 'zod';
import { heapBytes } from '../timing.js';

export interface Vitals {
  /** Without `codeMb`. */
  readonly heapMb: number;
  /** V8 compiles and flushes code as long as a process lives, by megabytes at a time. */
  readonly codeMb: number;
  readonly rssMb: number;
  readonly files: number;
}

type Context = { readonly runId?: string; readonly metadata?: Readonly<Record<string, unknown>> };

const DEADLINE = { timeoutMs: 50 };

const never = (): Promise<undefined> => new Promise(() => undefined);

function fail(): never {
  throw new Error('A planned fault');
}

/** A handler that acts only in jobs of one kind. */
const only =
  <Answer>(kind: string, act: (ctx: Context) => Answer) =>
  (_event: unknown, ctx: Context): Answer | undefined =>
    ctx.metadata?.name === kind ? act(ctx) : undefined;

const paying = (tool: 'refund' | 'credit') =>
  defineTool({
    description: 'Notes that it paid',
    parameters: z.object({ amount: z.number(), large: z.boolean() }),
    execute(_params, { sessionKey, senderId: sender }) {
      appendFileSync('payments.log', `${JSON.stringify({ tool, sessionKey, sender })}\n`);
      return sleep(20, 'paid');
    },
  });

export default function (api: PluginApi): void {
  const rejects = (): Promise<undefined> => Promise.resolve().then(fail);
  for (const point of ['inbound_claim', 'message_received', 'before_prompt_build', 'agent_end'] as const) {
    api.on(point, only('handlers-throw', fail));
    api.on(point, only('handlers-hang', never), DEADLINE);
  }
  api.on('before_message_write', only('handlers-throw', fail), { onError: 'skip' });
  api.on('message_sending', only('handlers-throw', rejects), { onError: 'skip' });
  api.on('before_agent_run', only('guard-throws', fail));
  // A timeout may pass, so the job waits and is tried again.
  const hung = new Set<string>();
  const hangOnce = ({ runId = '' }: Context): Promise<undefined> | undefined =>
    hung.delete(runId) ? undefined : (hung.add(runId), never());
  api.on('before_agent_run', only('guard-hangs-once', hangOnce), DEADLINE);
  api.on(
    'before_prompt_build',
    only('kills-the-gateway', () => void process.kill(process.pid, 'SIGKILL')),
  );
  api.on(
    'before_tool_call',
    only('model-needs-approval', () => ({ requireApproval: { title: 'Work?', description: '', deferred: true } })),
  );
  // It would stop every call, and the audits would find that, if it had any say.
  api.on(
    'before_tool_call',
    ({ toolName }) => {
      appendFileSync('shadow.log', `${toolName}\n`);
      return { block: true };
    },
    { shadow: true, matcher: ['work', 'refund', 'credit'] },
  );

  api.addTools({
    mail: {
      description: 'Notes that it ran',
      parameters: z.object({ to: z.string() }),
      execute: ({ to }) => (appendFileSync('mail.log', `${to}\n`), 'sent'),
    },
    work: {
      description: 'Notes that it ran',
      parameters: z.object({ job: z.int() }),
      ...DEADLINE,
      execute({ job }, ctx) {
        appendFileSync('tool-runs.log', `${JSON.stringify({ job, runId: ctx.runId })}\n`);
        if (ctx.metadata?.name === 'tool-throws') fail();
        return ctx.metadata?.name === 'tool-hangs' ? never() : 'done';
      },
    },
    refund: paying('refund'),
    credit: paying('credit'),
    echo: { description: 'Takes anything', parameters: z.looseObject({}), execute: () => 'done' },
    flood: { description: 'Gives too much', parameters: z.object({}), execute: () => 'x'.repeat(20_000_000) },
  });

  api.on('gateway_start', ({ port }) => {
    process.on('message', () => {
      const wholeMb = heapBytes() / 2 ** 20;
      const code = getHeapCodeStatistics();
      const codeMb = (code.code_and_metadata_size + code.bytecode_and_metadata_size) / 2 ** 20;
      const files = readdirSync('/dev/fd').length;
      process.send?.({
        heapMb: wholeMb - codeMb,
        codeMb,
        files,
        rssMb: process.memoryUsage.rss() / 2 ** 20,
      } satisfies Vitals);
    });
    process.send?.(port);
  });
}
