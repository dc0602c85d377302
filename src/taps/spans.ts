import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import type { Attributes, Span, SpanContext, Tracer } from '@opentelemetry/api';
import { asyncScheduler, type Subscription } from 'rxjs';
import type { AgentEvent } from '../guard/turn/events.js';
import type { Trace } from '../hooks/trace.js';
import type { Usage } from '../messages/usage.js';
import { checkWatched, isFailure, isTrace, watch, type Watched } from './watched.js';

/** A Void handler may end after its turn, so the latest spans are remembered for it to sit under. */
const REMEMBERED = 20_000;

function remoteParent(traceparent = ''): SpanContext | undefined {
  const [, traceId, spanId, flags] =
    /^(?!ff)[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})(?:$|-)/.exec(traceparent) ?? [];
  return traceId && spanId && flags ? { traceId, spanId, traceFlags: parseInt(flags, 16), isRemote: true } : undefined;
}

/** The conventions' own spellings, by the names that the AI SDK and the table of prices use. */
const PROVIDER_NAMES = new Map([
  ['amazon-bedrock', 'aws.bedrock'],
  ['aws', 'aws.bedrock'],
  ['azure', 'azure.ai.openai'],
  ['bedrock', 'aws.bedrock'],
  ['google', 'gcp.gen_ai'],
  ['mistral', 'mistral_ai'],
  ['vertex', 'gcp.vertex_ai'],
  ['x-ai', 'x_ai'],
  ['xai', 'x_ai'],
]);

/** The conventions count cached tokens as input. */
const usageAttributes = (usage?: Usage): Attributes => ({
  'gen_ai.usage.input_tokens': usage && usage.input + usage.cacheRead + usage.cacheWrite,
  'gen_ai.usage.output_tokens': usage?.output,
  'gen_ai.usage.cache_read.input_tokens': usage?.cacheRead,
  'gen_ai.usage.cache_write.input_tokens': usage?.cacheWrite,
  'turnstream.cost_usd': usage?.costUsd,
});

/** Parents are looked up by id, never taken from the active context: a queued turn runs in someone else's. */
class Spans {
  private readonly open = new Map<string, Span>();
  private readonly ended = new Map<string, SpanContext>();
  /** By a subagent's run id: the key of the call that spawned it. */
  private readonly spawnedBy = new Map<string, string>();
  /** By session key: the run id of its running turn. */
  private readonly running = new Map<string | undefined, string>();

  constructor(private readonly tracer: Tracer) {}

  onEvent(event: AgentEvent): void {
    const { runId, sessionKey } = event;
    const agent = { 'gen_ai.agent.id': event.agentId };
    switch (event.type) {
      case 'turn_start': {
        const parent =
          this.find(this.spawnedBy.get(runId)) ?? this.find(event.parentRunId) ?? remoteParent(event.traceparent);
        if (!this.running.has(sessionKey)) this.running.set(sessionKey, runId);
        return this.start(runId, 'invoke_agent', parent, {
          ...agent,
          'gen_ai.operation.name': 'invoke_agent',
          'gen_ai.conversation.id': sessionKey,
          'turnstream.run.id': runId,
          'turnstream.trigger': event.trigger,
        });
      }
      case 'turn_end': {
        const { status } = event.outcome;
        if (this.running.get(sessionKey) === runId) this.running.delete(sessionKey);
        return this.end(
          runId,
          { 'turnstream.status': status, ...usageAttributes(event.usage) },
          status === 'failed' && status,
        );
      }
      case 'handoff': {
        const attributes = { 'turnstream.handoff.from': event.from, 'turnstream.handoff.to': event.to };
        return this.mark(runId, 'handoff', attributes);
      }
      case 'turn_steered': {
        const host = this.find(runId);
        if (host) this.ended.set(event.joinedRunId, host);
        return this.mark(runId, 'turn_steered', { 'turnstream.run.id': event.joinedRunId });
      }
      case 'model_start': {
        const { vendor = event.provider } = event;
        const attributes = {
          ...agent,
          'gen_ai.operation.name': 'chat',
          'gen_ai.provider.name': PROVIDER_NAMES.get(vendor) ?? vendor,
          'gen_ai.request.model': event.model,
          'gen_ai.conversation.id': sessionKey,
          'turnstream.provider': event.provider,
          'turnstream.purpose': event.purpose,
        };
        return this.start(event.callId, `chat ${event.model}`, this.find(runId), attributes, SpanKind.CLIENT);
      }
      case 'model_end': {
        const { stopReason, timeToFirstChunkMs } = event;
        const attributes = {
          'gen_ai.response.finish_reasons': [stopReason],
          'gen_ai.response.time_to_first_chunk': timeToFirstChunkMs && timeToFirstChunkMs / 1000,
          ...usageAttributes(event.usage),
        };
        return this.end(event.callId, attributes, stopReason === 'error' && 'model_error');
      }
      case 'tool_start':
        return this.start(`${runId} ${event.toolCallId}`, `execute_tool ${event.toolName}`, this.find(runId), {
          ...agent,
          'gen_ai.operation.name': 'execute_tool',
          'gen_ai.tool.name': event.toolName,
          'gen_ai.tool.call.id': event.toolCallId,
          'gen_ai.tool.type': 'function',
        });
      case 'tool_end':
        return this.end(
          `${runId} ${event.toolCallId}`,
          { 'turnstream.status': event.status },
          event.status === 'error' && 'tool_error',
        );
      case 'subagent_start':
        return void this.spawnedBy.set(event.childRunId, `${runId} ${event.toolCallId}`);
      case 'subagent_end':
        return void this.spawnedBy.delete(event.childRunId);
      default:
    }
  }

  onTrace(handler: Trace): void {
    const { hook, pluginId, outcome, priority, runId, sessionKey, agentId, startedAt, durationMs } = handler;
    if (outcome === 'skipped') return;
    const attributes = {
      'gen_ai.agent.id': agentId,
      'turnstream.hook': hook,
      'turnstream.plugin.id': pluginId,
      'turnstream.priority': priority,
      'turnstream.outcome': outcome,
      'turnstream.shadow': handler.shadow,
    };
    // A message that steers has no span. Its handlers run inside the turn that it is about to join.
    const parent = runId === undefined ? undefined : (this.find(runId) ?? this.find(this.running.get(sessionKey)));
    const span = this.begin(`${hook} ${pluginId}`, parent, attributes, SpanKind.INTERNAL, startedAt);
    finish(span, {}, isFailure(handler) && outcome, startedAt + durationMs);
  }

  private mark(runId: string, name: string, attributes: Attributes): void {
    this.open.get(runId)?.addEvent(name, attributes, new Date(asyncScheduler.now()));
  }

  private find(key: string | undefined): SpanContext | undefined {
    return key === undefined ? undefined : (this.open.get(key)?.spanContext() ?? this.ended.get(key));
  }

  private begin(
    name: string,
    parent: SpanContext | undefined,
    attributes: Attributes,
    kind: SpanKind,
    at: number,
  ): Span {
    const context = parent ? trace.setSpanContext(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
    return this.tracer.startSpan(name, { kind, attributes, startTime: new Date(at) }, context);
  }

  private start(
    key: string,
    name: string,
    parent: SpanContext | undefined,
    attributes: Attributes,
    kind = SpanKind.INTERNAL,
  ): void {
    this.open.set(key, this.begin(name, parent, attributes, kind, asyncScheduler.now()));
  }

  private end(key: string, attributes: Attributes, errorType: string | false): void {
    const span = this.open.get(key);
    if (!span) return;
    this.open.delete(key);
    finish(span, attributes, errorType, asyncScheduler.now());
    if (this.ended.size >= REMEMBERED)
      for (const old of [...this.ended.keys()].slice(0, REMEMBERED / 2)) this.ended.delete(old);
    this.ended.set(key, span.spanContext());
  }
}

function finish(span: Span, attributes: Attributes, errorType: string | false, at: number): void {
  span.setAttributes(attributes);
  if (errorType) span.setAttribute('error.type', errorType).setStatus({ code: SpanStatusCode.ERROR });
  span.end(new Date(at));
}

/**
 * Makes one OpenTelemetry trace per turn, with a span for each model call, tool call, subagent and handler, until the
 * agent closes. A message's `traceparent` is continued. No span holds text, not even an error's.
 *
 * - `invoke_agent`, the turn's span, has `gen_ai.conversation.id`, `gen_ai.usage.*`, and `turnstream.run.id`,
 *   `.trigger`, `.status` and `.cost_usd`.
 * - `chat <model>` has `gen_ai.provider.name`, `gen_ai.request.model`, `gen_ai.response.*`, `gen_ai.usage.*`, and
 *   `turnstream.provider`, `.purpose` and `.cost_usd`.
 * - `execute_tool <name>` has `gen_ai.tool.*` and `turnstream.status`.
 * - `<hook> <pluginId>` has `turnstream.hook`, `.plugin.id`, `.priority` and `.outcome`.
 * - A failure only sets `error.type`.
 * - A subagent's span is under the call that spawned it, and every other span under its turn's.
 * - Every span has `gen_ai.agent.id`. On the turn's it is the agent that began, and `gen_ai.conversation.id` is the
 *   session key.
 * - `gen_ai.provider.name` is who serves the model, as OpenTelemetry spells it, such as `x_ai`. An unknown server goes
 *   by the API that it speaks. `turnstream.provider` is your own name for it.
 * - `turnstream.cost_usd` is there if the price is known.
 * - A handoff adds the event `handoff` to the turn's span, with `turnstream.handoff.from` and `.to`.
 * - A message that steers adds the event `turn_steered`. It has no span, and its handlers' spans are under the turn's.
 *
 * @example
 * traceTo(trace.getTracer('turnstream'), { agent, hooks });
 */
export function traceTo(tracer: Tracer, watched: Watched): Subscription {
  checkWatched('traceTo', watched);
  const spans = new Spans(tracer);
  return watch(watched, (happening) => (isTrace(happening) ? spans.onTrace(happening) : spans.onEvent(happening)));
}
