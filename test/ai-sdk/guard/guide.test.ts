import { readFileSync } from 'node:fs';
import { createHooks } from 'turnstream';
import { guardTools } from 'turnstream/ai-sdk';
import { expect, it } from 'vitest';
import { catalog } from '../../../src/hooks/catalog.js';
import { recordingLogger } from '../../support/logger.js';

const GUIDE = readFileSync(new URL('../../../docs/guard-an-agent.md', import.meta.url), 'utf8');

it('lists every point, and as unable to fire exactly those that are reported', () => {
  const logger = recordingLogger();
  const hooks = createHooks({ logger });
  const points = Object.keys(catalog).sort();
  for (const point of points) hooks.on(point as never, (() => undefined) as never, { onError: 'skip' });
  guardTools(hooks, {}, { sessionKey: 's' });
  const among = (text: string) => points.filter((point) => new RegExp(`\\b${point}\\b`).test(text));
  const [, fired, unfired] = /## What fires([^]*)The other points([^]*)A \*\*guard\*\* is/.exec(GUIDE);
  expect(among(unfired)).toEqual(among(logger.warnings.join()));
  expect([...among(fired), ...among(unfired)].sort()).toEqual(points);
});
