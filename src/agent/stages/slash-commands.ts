import { catchError, map, mergeMap, of, type Observable } from 'rxjs';
import * as z from 'zod';
import { messageOf } from '../../errors/errors.js';
import { within } from '../../async/wait.js';
import type { BUILT_IN_COMMANDS } from '../../hooks/command.js';
import type { CommandSource } from '../../hooks/registry.js';
import { replyPayload } from '../../messages/messages.js';
import { compact, type Compaction } from '../run/compaction.js';
import { resetSession } from '../run/reset.js';
import type { Run } from '../run/run.js';
import { settle, type Turn } from '../turn/turn.js';
import { resolveModel } from './prompt.js';

interface BuiltIn {
  readonly description: string;
  readonly run: (run: Run, turn: Turn, args: string) => Observable<Turn>;
}

/** Outside a model's turn nobody has chosen the model yet, and a router must have its say on where a history goes. */
export const compactOnRequest = (run: Run, turn: Turn, focus?: string): Observable<Compaction> =>
  of(turn).pipe(
    resolveModel,
    mergeMap((resolved) => run.exclusively(() => compact(run, resolved, 'request', focus))),
    map(({ compacted, reason }) => (compacted ? { compacted } : { compacted, reason })),
  );

const answering =
  (text: (run: Run, turn: Turn) => string): BuiltIn['run'] =>
  (run, turn) =>
    of(settle(turn, { reply: text(run, turn) }));

/** Text after the command is the new session's first message. */
const resetting =
  (reason: 'new' | 'reset'): BuiltIn['run'] =>
  (run, turn, content) =>
    // A resumed turn that has written anything is already in its new session.
    (run.transcript.history.writtenBy(turn.runId).length > 0 ? of(turn) : resetSession(run, turn, reason, reason)).pipe(
      map((fresh) =>
        content
          ? { ...fresh, message: { ...turn.message, content, commandAuthorized: false } }
          : settle(fresh, { reply: 'Started a new session.' }),
      ),
    );

function status(
  { sessionId, transcript: { history }, setup, placement }: Run,
  { sessionKey, agentId, provider, model }: Turn,
): string {
  return [
    `Session: ${sessionKey} (${sessionId})`,
    ...(setup.profiles.size > 1 ? [`Agent: ${agentId}`] : []),
    `Model: ${provider}/${model}`,
    `Messages: ${history.count}${history.replaced > 0 ? `, of which ${history.replaced} are summarised` : ''}`,
    `Context: about ${history.tokens} of ${setup.windowOf({ provider, model })} tokens`,
    `Queued: ${placement.lane.waiting}`,
  ].join('\n');
}

function help({ setup }: Run): string {
  const offered = [...setup.registry.commands].map(({ name, command }) => [name, command] as const);
  return [...Object.entries(BUILT_IN), ...offered]
    .map(([name, { description }]) => `/${name}: ${description}`)
    .join('\n');
}

const BUILT_IN: Record<(typeof BUILT_IN_COMMANDS)[number], BuiltIn> = {
  new: { description: 'Archive this session and start another', run: resetting('new') },
  reset: { description: 'The same as /new', run: resetting('reset') },
  compact: {
    description: 'Summarise the older history; any text after it says what to keep',
    run: (run, turn, focus) =>
      compactOnRequest(run, turn, focus).pipe(
        map(({ compacted, reason }) =>
          settle(turn, { reply: compacted ? 'Compacted the history.' : 'Nothing was compacted.', reason }),
        ),
      ),
  },
  stop: {
    description: 'Abort the running turn',
    run: answering(({ placement }) => (placement.stoppedOthers ? 'Stopped.' : 'Nothing was running.')),
  },
  status: { description: 'Show the session, the model and the size of the context', run: answering(status) },
  help: { description: 'List the commands', run: answering(help) },
};

const answer = z.union([z.string(), replyPayload]).nullish();

function runOffered(run: Run, turn: Turn, { name, pluginId, command }: CommandSource, args: string): Observable<Turn> {
  const { ctx, logger } = run.scopeOf(turn);
  const { limits } = run.setup;
  const who = `The command /${name} from ${pluginId}`;
  return within({ who, timeoutMs: limits.toolMs, setting: 'limits.toolMs' }, (wait) =>
    command.run(args, wait.contextFrom(ctx)),
  ).pipe(
    map((reply) => settle(turn, { reply: answer.parse(reply) ?? undefined })),
    catchError((error: unknown) => {
      const reason = `${who} failed: ${messageOf(error)}`;
      logger.error(reason);
      return of(settle(turn, { reply: { text: `The command /${name} failed.`, isError: true }, reason }));
    }),
  );
}

/** Cold: runs the command. Undefined where there is none of that name, and the text is then for the model. */
export function runCommand(run: Run, turn: Turn, name: string, args: string): Observable<Turn> | undefined {
  if (Object.hasOwn(BUILT_IN, name)) return BUILT_IN[name as keyof typeof BUILT_IN].run(run, turn, args);
  const offered = [...run.setup.registry.commands].find((source) => source.name === name);
  return offered && runOffered(run, turn, offered, args);
}
