import { mergeMap, type Observable } from 'rxjs';
import * as z from 'zod';
import type { ToolContext } from '../../messages/context.js';
import type { Tool } from '../../messages/tool.js';
import { postponeCall } from '../run/guard-failure.js';
import type { Run } from '../run/run.js';
import type { Profile, Setup } from '../run/setup.js';
import type { Schedule } from '../scheduling/schedule.js';
import { destinationOf } from '../turn/context.js';
import type { Stage, Turn } from '../turn/turn.js';
import { start } from './start.js';

const parameters = z.object({
  task: z.string().min(1).describe('The whole task. The subagent sees nothing of this conversation.'),
  label: z.string().optional().describe('A few words that name the task.'),
  background: z.boolean().optional().describe('Return at once. The user is sent the result when it is ready.'),
});
type Spawn = z.infer<typeof parameters> & { readonly agentId?: string };

/** Among several agents, a child may be the caller's own kind, or one that it could hand over to. */
const parametersFor = ({ profiles }: Setup, { id, handoffs }: Profile): z.ZodType<Spawn> =>
  profiles.size === 1
    ? parameters
    : parameters.extend({
        agentId: z
          .enum([...new Set([id, ...handoffs])])
          .optional()
          .describe('The agent that does the task. Default: one like you.'),
      });

function checkRoom(
  { setup: { limits }, descendants }: Schedule,
  { done }: Run,
  { sessionKey, lineage }: ToolContext,
): void {
  if (lineage.length >= limits.depth) {
    throw new Error(`Subagents may not nest deeper than ${limits.depth} (limits.depth).`);
  }
  const children = [...(descendants.get(sessionKey) ?? [])].filter((child) => child.lineage.at(-1) === sessionKey);
  // Those that it has queued as jobs may be running here, or anywhere else.
  if (Math.max(children.length, done.queuedChildren ?? 0) >= limits.subagents) {
    throw new Error(`${limits.subagents} subagents are already running (limits.subagents).`);
  }
}

function spawn(schedule: Schedule, pipe: Stage, params: Spawn, ctx: ToolContext): Observable<unknown> {
  const { registry, newId } = schedule.setup;
  const { sessionKey, sessionId, runId, lineage, trigger, toolCallId } = ctx;
  const { agentId = ctx.agentId } = params;
  const run = schedule.running.get(sessionKey)?.run as Run;
  checkRoom(schedule, run, ctx);
  const childSessionKey = `agent:${agentId}:subagent:${newId()}`;
  const spawning = {
    childSessionKey,
    agentId,
    mode: 'run',
    threadRequested: false,
    label: params.label,
    requester: Object.freeze(destinationOf((run.runningTools as Turn).message)),
  } as const;
  const parent = { sessionKey, sessionId, runId, agentId: ctx.agentId, lineage, trigger };
  const about = { childSessionKey, requesterSessionKey: sessionKey };
  return registry.points.subagent_spawning.decide({ ...spawning }, { ...ctx, ...about }).pipe(
    mergeMap(({ result, stoppedBy, failure }) => {
      if (result?.status === 'error')
        throw new Error(postponeCall(run, failure) ?? (result.error || `The subagent was refused by ${stoppedBy}.`));
      // Again, since a sibling may have started while the handlers thought.
      checkRoom(schedule, run, ctx);
      return start(schedule, pipe, run, { spawning, toolCallId, parent }, params, ctx);
    }),
  );
}

/** `sessions_spawn`: runs a child through the same pipe, in a session of its own. */
export const spawnTool = (schedule: Schedule, pipe: Stage, profile: Profile): Tool<Spawn> => ({
  description:
    'Hands a task to a subagent, which works in a session of its own with the same tools, and gives its answer.',
  parameters: parametersFor(schedule.setup, profile),
  // The child's own limits bound it.
  timeoutMs: 0,
  execute: (params, ctx) => spawn(schedule, pipe, params, ctx),
});
