import { concatMap, lastValueFrom, ReplaySubject } from 'rxjs';
import { commandIn } from '../../../messages/inbound.js';
import type { Job } from '../../queue/backend.js';
import { sessionKey } from '../../config.js';
import { HttpError } from '../../../http/body.js';
import { newRunId, type Jobs, type Progress } from '../../queue/jobs.js';
import { eventStream } from '../sse.js';
import { bodyOf, type Route } from './route.js';
import * as z from 'zod';

/** Room for a message of the default `limits.messageChars`, in any script. */
const MAX_MESSAGE_BYTES = 4 * 1024 * 1024;

/** Strict, so that no request can set `locals`, which guards trust as the app's own. */
const messageBody = z.strictObject({
  sessionKey,
  content: z.string().refine((text) => text.trim() !== '', 'must not be blank'),
  from: z.string().optional(),
  to: z.string().optional(),
  channel: z.string().optional(),
  agentId: z.string().optional(),
  metadata: z.record(z.string(), z.unknown()).optional(),
  stream: z.boolean().optional(),
});

export interface MessageOptions {
  readonly jobs: Jobs;
  readonly agentIds: readonly string[];
  readonly hasChannel: (name: string) => boolean;
  readonly stop: (job: Job) => Promise<void>;
}

async function postMessage(request: Request, { jobs, agentIds, hasChannel, stop }: MessageOptions): Promise<Response> {
  const accepts = request.headers.get('accept')?.includes('text/event-stream');
  const { stream = accepts, ...fields } = await bodyOf(request, messageBody, MAX_MESSAGE_BYTES);
  if (fields.channel !== undefined && !hasChannel(fields.channel)) throw new HttpError(400, 'no such channel');
  if (fields.agentId !== undefined && !agentIds.includes(fields.agentId)) {
    throw new HttpError(400, `unknown agentId. Use one of: ${agentIds.join(', ')}`);
  }
  const traceparent = request.headers.get('traceparent') ?? undefined;
  const runId = newRunId();
  const message = { ...fields, traceparent, commandAuthorized: true };
  const job: Job = { runId, message, watch: stream ? 'text' : 'end' };

  // Followed before it is stored, since the turn may speak before `add` has returned.
  const progress$ = new ReplaySubject<Progress>();
  let stored = false;
  const following = jobs.follow(runId, () => stored).subscribe(progress$);
  try {
    if (commandIn(message)?.name === 'stop') await stop(job);
    else stored = (await jobs.add([job])).includes(runId);
  } catch (error) {
    following.unsubscribe();
    throw error;
  }
  const told$ = progress$.pipe(concatMap((progress) => jobs.tell(request, progress)));
  if (stream) return eventStream(runId, told$, () => following.unsubscribe());
  const end = await lastValueFrom(told$);
  if (end.type === 'run_end') return Response.json({ runId, ...end.ending });
  return Response.json({ runId, status: 'queued' }, { status: 202 });
}

export const messageRoutes = (options: MessageOptions): Route[] => [
  ['POST', /^\/api\/messages$/, (request) => postMessage(request, options)],
];
