import { expect, it } from 'vitest';
import { Gates } from '../../src/gateway/queue/gates.js';
import { job } from '../support/inbox-suite.js';

it('lets new jobs through once one that had failed gets its answer from the same model', () => {
  const gates = new Gates();
  const cause = { of: 'model', name: 'acme/small', reason: 'HTTP 500' } as const;
  const fresh = (key: string) => ({ job: job(key, 'hi'), attempt: 1 });
  for (const key of 'abc') gates.failed(fresh(key), cause, 3_600_000);
  expect(gates.admit(fresh('d'))).toMatchObject({ cause });
  gates.worked({ ...fresh('a'), wait: { ...cause, since: 0, tries: 1 } }, 'model');
  expect(gates.admit(fresh('d'))).toBeUndefined();
});
