import { expect, it } from 'vitest';
import { pointsPage, REGENERATE } from './points-page.js';

it('keeps docs/points.md in step with the catalog', async () => {
  await expect(await pointsPage()).toMatchFileSnapshot('../../docs/points.md', `It is stale. Run: ${REGENERATE}`);
});
