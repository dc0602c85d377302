// The steps of a call that are the same whether the AI SDK runs the tool or Mastra does.
import { noop, of, type Observable } from 'rxjs';
import {
  clientMayAnswer,
  MODEL_POINTS,
  type GuardedTurn,
  type ToolCall,
  type TurnOptions,
  type Verdict,
} from '../../guard/index.js';
import { jsonOf } from '../../messages/json-text.js';
import type { Params } from '../../messages/messages.js';
import { standardOf, type Shape } from '../../messages/sdk-tool.js';
import { open, type Guards } from '../context.js';
import { inputFrom, paramsOf, type Conversation } from '../conversation.js';
import { SpanningTurn } from './spanning-turn.js';
import { schemaThat } from '../values.js';
import { beforeSchema } from './input-schema.js';

/** A call, and the turn that it is judged in. */
export interface Placed {
  readonly call: ToolCall;
  /** The client has said yes to it. */
  readonly consented: boolean;
  /** It was deferred in an earlier turn. Default: if it is `consented`. */
  readonly resumed?: boolean;
  /** The host has not parsed its input. */
  readonly unparsed?: boolean;
  readonly guard: GuardedTurn;
  /** None if no guarded model made the call. */
  readonly turn?: SpanningTurn;
}

/** For a call that no guarded model made. Its text is out of reach by now, but the call need not run past a gate. */
export function openAlone(guards: Guards, toolName: string, signal?: AbortSignal): GuardedTurn {
  const guard = open(guards, { signal });
  const what = `${toolName} was called by a model that is not behind guardModel for this session`;
  guard.reportGap(what, { points: ['before_agent_run'] });
  guard.reportGap(what, { points: MODEL_POINTS, tooLate: true });
  return guard;
}

/** A host runs an approved call before it calls the model, so the call starts the turn, and the model goes on with it. */
export function admitCall(
  guards: Guards,
  id: string,
  conversation: Conversation,
  signal?: AbortSignal,
  more?: Partial<TurnOptions>,
): SpanningTurn {
  const turn = SpanningTurn.of(guards, conversation, signal, more);
  turn.awaitResults([{ id, guarded: undefined }]);
  // The call's own verdict waits for this one, and brings its failure.
  if (!turn.admitted) turn.guard.admit(conversation).subscribe({ error: noop });
  return turn;
}

/** The host has parsed the input, and a transform must not run twice. So a rewrite is checked, and not parsed. */
export function judge(
  { call, consented, resumed = consented, guard, unparsed: raw = false }: Placed,
  { inputSchema }: Partial<Shape>,
  input: unknown,
): Observable<Verdict> {
  const schema = schemaThat(async (value) => {
    const unparsed = raw || guard.hides(call.params);
    if (!inputSchema || (!unparsed && jsonOf(value) === jsonOf(call.params))) return { value };
    const result = await standardOf(inputSchema)['~standard'].validate(inputFrom(value as Params, input));
    return result.issues ? result : { value: unparsed ? paramsOf(result.value) : value };
  });
  return guard.judge({ ...call, raw: beforeSchema(input) }, { schema, resume: resumed });
}

/** The client gives one answer for a call, so it is asked only if it may answer all of that call's requests. */
export const goesToClient = ({ ctx }: Guards, { logger }: GuardedTurn, verdict: Verdict): boolean =>
  verdict.action === 'ask' && verdict.requests.every((one) => clientMayAnswer(one, ctx.canApprove, logger));

/** Whether the client may answer is judged by the request that brings the answer, which need not be the one that asked. */
export function takeConsent(guards: Guards, { call, consented, guard }: Placed, verdict: Verdict): Observable<Verdict> {
  const ofClient = goesToClient(guards, guard, verdict);
  if (consented && ofClient) return guard.answer(call, 'allow-once');
  if (verdict.action === 'ask' && !guards.ctx.approve) {
    const advice = ofClient
      ? 'the AI SDK asked nobody. Leave the tool out of toolApproval, or give ctx.approve'
      : 'nobody may. Give ctx.approve, or ctx.canApprove if the person in the chat may approve it';
    guard.warn(`A call to ${call.toolName} was denied: a guard wants it approved, and ${advice}`);
  }
  return of(verdict);
}
