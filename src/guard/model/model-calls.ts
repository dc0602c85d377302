import { asyncScheduler, defer, map, type Observable } from 'rxjs';
import { andThen } from '../../async/and-then.js';
import { messageOf } from '../../errors/errors.js';
import { frozenCopy } from '../../hooks/copy.js';
import type { ModelCallEndedEvent, ModelCallStartedEvent } from '../../hooks/events.js';
import type { AssistantMessage } from '../../messages/messages.js';
import type { Chunk, Model, ModelRequest } from '../../messages/model.js';
import { addUsage, type Usage } from '../../messages/usage.js';
import type { EventBody } from '../turn/events.js';
import { markFault } from '../turn/fault.js';
import type { End } from '../turn/lifetime.js';
import { withCode } from '../turn/outcome.js';
import type { Scope } from '../turn/scope.js';
import { AnswerBuilder, type ModelAnswer } from './answer-builder.js';
import { readChunks } from '../../agent/model/chunks.js';
import { errorCodeOf, mayPass } from './failures.js';
import { ThinkBlock } from './think-block.js';

/** Takes a model's text as it is written. */
export interface TextSink {
  /** A person may have seen some of it. */
  readonly showedText: boolean;
  write(text: string): void;
  /** The text is whole. Emits once all of it has been dealt with. */
  flush(answer: AssistantMessage): Observable<unknown>;
  /** The call is over, in any way. */
  close(failed: boolean): void;
}

export interface ModelCall {
  readonly request: ModelRequest;
  readonly purpose: EventBody<'model_start'>['purpose'];
  readonly sink?: TextSink;
}

/** The calls that one turn makes to a model. They are numbered, and all count toward its usage. */
export class ModelCalls {
  usage?: Usage;
  private count = 0;

  constructor(private readonly model: Model) {}

  /** Cold: the one way to call the model. Emits its whole answer, or fails. */
  ask(scope: Scope, { request, purpose, sink }: ModelCall): Observable<ModelAnswer> {
    return defer(() => {
      const { emitter, points } = scope;
      const { limits, newId } = scope.services;
      const { runId, sessionKey, sessionId } = scope.ctx;
      const { provider, model } = request;
      const callId = `${runId}:call${++this.count}`;
      const call = (): ModelCallStartedEvent => ({ runId, sessionKey, sessionId, callId, provider, model });
      const builder = new AnswerBuilder(limits, newId);
      const startedAt = asyncScheduler.now();
      let timeToFirstChunkMs: number | undefined;

      const onStart = (): void => {
        emitter.emit('model_start', { callId, provider, model, purpose });
        scope.fire(points.model_call_started, call);
      };

      const thinkBlock = new ThinkBlock((chunk) => {
        builder.add(chunk);
        if (chunk.type === 'text') {
          emitter.emitModelDelta(callId, chunk.text);
          sink?.write(chunk.text);
        } else if (emitter.watched) {
          emitter.emitRaw('model_chunk', { callId, chunk: frozenCopy(chunk) });
        }
      });
      const onChunk = (chunk: Chunk): void => {
        timeToFirstChunkMs ??= asyncScheduler.now() - startedAt;
        builder.count(chunk);
        thinkBlock.add(chunk);
      };

      const onEnd = ({ value, aborted, error }: End<ModelAnswer>): void => {
        const { usage } = builder;
        if (usage) this.usage = addUsage(this.usage, usage);
        const stopReason = value?.message.stopReason ?? (aborted ? 'aborted' : 'error');
        const failed = !value && !aborted;
        const code = failed ? errorCodeOf(error) : undefined;
        if (failed) withCode(code ?? 'model_failed', error);
        if (failed && !code && mayPass(error)) markFault(error, 'model', `${provider}/${model}`);
        const told = failed && { error: messageOf(error), ...(code && { code }) };
        emitter.emit('model_end', { callId, provider, model, stopReason, usage, timeToFirstChunkMs, ...told });
        sink?.close(failed);
        const timedOut = error instanceof Error && error.name === 'TimeoutError';
        scope.fireEnd<ModelCallEndedEvent>(points.model_call_ended, () => ({
          ...call(),
          durationMs: asyncScheduler.now() - startedAt,
          outcome: value ? 'completed' : 'error',
          ...((aborted ?? timedOut) && { failureKind: aborted ? 'aborted' : 'timeout' }),
          timeToFirstByteMs: timeToFirstChunkMs,
          usage,
        }));
      };

      return readChunks(this.model, request, scope.services, onChunk).pipe(
        andThen(() => {
          // Read first, so that a failure comes before the sink can let go of what it holds back.
          const answer = builder.toAnswer(request);
          return sink ? sink.flush(answer.message).pipe(map(() => answer)) : answer;
        }),
        scope.lifetime.paired(onEnd, onStart),
      );
    });
  }
}
