import { createHooks } from 'turnstream';
import { guardTools } from 'turnstream/ai-sdk';
import { expect, it } from 'vitest';
import { catalog } from '../../../src/hooks/catalog.js';
import { read } from '../../docs/support.js';
import { recordingLogger } from '../../support/logger.js';

it('lists every point, and as unable to fire exactly those that are reported', () => {
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  const points = Object.keys(catalog).sort();
  for (const point of points) hooks.on(point as never, (() => undefined) as never, { onError: 'skip' });
  guardTools(hooks, {}, { sessionKey: 's' });
  const among = (text: string) => points.filter((point) => new RegExp(`\\b${point}\\b`).test(text));
  const [fired] = /## What fires[^]*The \[other points]/.exec(read('docs/guard-an-agent.md'));
  const [unfired] = /## What cannot fire[^]*If a guard is/.exec(read('docs/own-loop.md'));
  expect(among(unfired)).toEqual(among(logger.warnings.join()));
  expect([...among(fired), ...among(unfired)].sort()).toEqual(points);
});
