import { memoryStore } from 'turnstream';
import { jsonlStore } from '../../src/storage/jsonl/store.js';
import { agentOnStoreSuite } from '../support/agent-on-store-suite.js';
import { scratch } from '../support/process.js';

agentOnStoreSuite('memoryStore', memoryStore);
agentOnStoreSuite('jsonlStore', () => jsonlStore(scratch()));
