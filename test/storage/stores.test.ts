import { memoryStore } from 'turnstream';
import { jsonlStore } from '../../src/storage/jsonl/store.js';
import { scratch } from '../support/process.js';
import { storeSuite } from '../support/store-suite.js';

storeSuite('memoryStore', memoryStore);
storeSuite('jsonlStore', () => jsonlStore(scratch()));
