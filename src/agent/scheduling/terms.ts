import * as z from 'zod';
import { runDetached } from '../../async/detached.js';
import type { Answer, Logger } from '../../../operators/types.js';
import { approvalReply, type ApprovalDecision, type ApprovalReply } from '../../hooks/results.js';
import type { ToolContext, TurnContext } from '../../messages/context.js';
import { callback, checkOptions } from '../../messages/options.js';
import { isSchema, problemWithSchema, type Schema } from '../../messages/schema.js';
import type { Approve } from '../../guard/tools/approval.js';
import type { EventListener } from '../../guard/turn/scope.js';
import type { AgentEvent, ApprovalRequest } from '../../guard/turn/events.js';
import type { Fault } from '../../guard/turn/fault.js';
import type { Change } from '../../hooks/state/tables.js';
import type { Run } from '../run/run.js';
import type { JobTerms } from '../turn/job.js';
import type { Lifetime } from '../../guard/turn/lifetime.js';

export interface SendOptions<Output = unknown> {
  /** Aborts the turn, waiting or running. */
  readonly signal?: AbortSignal;
  /** The `ctx` of the handler or tool that starts this turn. It bounds the nesting, and passes aborts and `locals` on. */
  readonly parent?: Partial<Pick<TurnContext, 'signal' | 'sessionKey' | 'runId' | 'lineage' | 'locals'>>;
  /**
   * Given the id of an interrupted turn, resumes it from its stored messages: nothing is stored twice, and no tool runs
   * again. If other turns have run since, its messages move behind theirs. The whole transcript is read for them, unless
   * a `job` says that this is the first try.
   */
  readonly runId?: string;
  /** The reply has to be JSON that fits this schema, and `outcome.output` is what the schema makes of it. */
  readonly output?: Schema<Output>;
  /** Hears this turn's events, as `flow` gives them under `toolEvents`. Its failure is only logged. */
  readonly onEvent?: (event: AgentEvent) => unknown;
  /** Asks a person for this turn. Where it gives `undefined` at once, the agent's own `approve` asks. */
  readonly approve?: (
    request: ApprovalRequest,
    ctx: ToolContext,
  ) => Answer<ApprovalDecision | ApprovalReply> | undefined;
  /** For a durable queue that runs turns as its jobs, as the gateway does. */
  readonly job?: JobTerms;
}

export interface Terms extends SendOptions {
  /** The parent does not wait for this turn, and keeps its slot. */
  readonly background?: boolean;
  /** It is a subagent, whose reply goes to no sender. */
  readonly child?: boolean;
  /** Where a subagent that is waited for adds its run, so that its calls count as its parent's. */
  readonly helpers?: Run[];
  /** What a background subagent's state starts from. */
  readonly inherited?: readonly Change[];
  /** It ends work that was accepted earlier, so neither a limit nor `close` refuses it. */
  readonly owed?: boolean;
  /** That of the turn that spawned this one. Its abort frees slots before it reaches any signal. */
  readonly spawner?: Lifetime;
  /** Nothing of it is stored or delivered. */
  readonly oneOff?: boolean;
  /** Work on a session that is no message's turn, and has no `turn_start` or `turn_end`. */
  readonly chore?: boolean;
  /** Hears this turn's events, without the raw ones. */
  readonly listener?: EventListener;
}

const code = callback().optional();
const spawned = z.object({ spawning: z.object({}), toolCallId: z.string(), parent: z.object({}) });
const sendOptions = z.strictObject({
  signal: z
    .custom((given) => typeof (Object(given) as Partial<AbortSignal>).aborted === 'boolean', 'Give an AbortSignal')
    .optional(),
  parent: z.object({}).optional(),
  runId: z.string().optional(),
  output: z.custom(isSchema, 'It is not a schema, such as z.object({})').optional(),
  onEvent: code,
  approve: code,
  job: z
    .strictObject({
      willRetry: code,
      background: z.boolean().optional(),
      abortsAt: z.number().optional(),
      acceptedAt: z.number().optional(),
      again: z.boolean().optional(),
      spawn: code,
      spawned: z.custom((given) => spawned.safeParse(given).success, 'Give back what job.spawn was handed').optional(),
      answer: approvalReply.extend({ id: z.string(), at: z.number() }).optional(),
      parentSession: z.string().optional(),
    } satisfies Record<keyof JobTerms, z.ZodType>)
    .optional(),
} satisfies Record<keyof SendOptions, z.ZodType>);

/** A queue whose `willRetry` fails has not taken the job back. */
function safeJob(job: JobTerms, logger: Logger): JobTerms {
  const willRetry = (fault: Fault): boolean => {
    let answer: unknown;
    runDetached('job.willRetry', logger, () => (answer = job.willRetry?.(fault)));
    return answer === true;
  };
  return job.willRetry ? { ...job, willRetry } : job;
}

/** Throws on a wrong option, such as an `output` that no model could be told of. */
export function termsFrom(given: SendOptions | undefined, { logger }: { readonly logger: Logger }): Terms {
  if (given === undefined) return {};
  checkOptions('send', sendOptions, given);
  const { signal, parent, runId, output, job, approve, onEvent } = given;
  const problem = output && problemWithSchema(output);
  if (problem) throw new TypeError(`The output option cannot be used: ${problem}`);
  const listener = onEvent && ((event: AgentEvent): void => runDetached('onEvent', logger, () => onEvent(event)));
  return { signal, parent, runId, output, job: job && safeJob(job, logger), approve, onEvent, listener };
}

export function approverFor({ approve: own }: Terms, { approve }: { readonly approve?: Approve }): Approve | undefined {
  if (!own) return approve;
  return (request, ctx) => {
    const answer = own(request, ctx) ?? approve?.(request, ctx);
    if (answer === undefined) throw new Error('the turn’s own approver passed, and the agent has none');
    return answer;
  };
}
