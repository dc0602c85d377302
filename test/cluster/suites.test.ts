import { openPostgres } from '../../src/storage/postgres/index.js';
import { inboxSuite } from '../support/inbox-suite.js';
import { storeSuite } from '../support/store-suite.js';
import { backendOn, database } from './support.js';

inboxSuite('PostgreSQL', async () => {
  const url = await database();
  return (options) => openPostgres(url, options);
});

storeSuite('PostgreSQL', async () => (await backendOn(await database())).store);
