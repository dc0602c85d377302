import { openPostgres } from '../../src/storage/postgres/index.js';
import { outageSuite } from '../support/outage-suite.js';
import { serveSuite } from '../support/serve-suite.js';
import { database } from './support.js';

outageSuite('PostgreSQL', async () => {
  const url = await database();
  return (options) => openPostgres(url, options);
});

serveSuite('PostgreSQL', async () => ({ databaseUrl: await database() }));
