import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { defaultResource, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { messageOf } from '../../../errors/errors.js';
import { traceTo } from '../../../taps/spans.js';
import type { Watched } from '../../../taps/watched.js';
import type { Config } from '../../config/schema.js';
import type { Setup } from '../feature.js';

/** How long a collector that is down may delay the exit. */
const EXPORT_MS = 5_000;

/** Starts exporting spans, and gives the function that flushes them. The SDK's queue is bounded, and drops. */
export function startTelemetry(
  { otlpEndpoint, headers, serviceName = 'turnstream' }: NonNullable<Config['telemetry']>,
  { logger }: Setup,
  watched: Watched,
): () => Promise<void> {
  const url = new URL(otlpEndpoint);
  url.pathname = url.pathname.replace(/(\/v1\/traces)?\/?$/, '/v1/traces');
  const exporter = new OTLPTraceExporter({ url: url.href, headers, timeoutMillis: EXPORT_MS });
  const provider = new BasicTracerProvider({
    resource: defaultResource().merge(resourceFromAttributes({ 'service.name': serviceName })),
    spanProcessors: [new BatchSpanProcessor(exporter, { maxQueueSize: 10_000, scheduledDelayMillis: 1_000 })],
  });
  const subscription = traceTo(provider.getTracer('turnstream'), watched);
  return () => {
    subscription.unsubscribe();
    return provider
      .shutdown()
      .catch((error: unknown) => logger.warn(`Spans did not reach ${url.origin}: ${messageOf(error)}`));
  };
}
