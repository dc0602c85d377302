import { inject, onTestFinished } from 'vitest';
import { openPostgres, type PostgresOptions } from '../../src/storage/postgres/index.js';
import { clientOf, OPERATOR, WEBHOOKS } from '../gateway/support.js';
import { recordingLogger } from '../support/logger.js';
import { scratch, startCli } from '../support/process.js';
import { newDatabase, query } from './postgres.js';

export const NEVER = new Promise<never>(() => undefined);
export const AWKWARD = `a\0b \ud800 '); DROP TABLE runs; -- "{\\u0000}" 😀`;

/** The URL of an empty database, which is dropped when the test ends. */
export async function database(options?: string) {
  const { url, close } = await newDatabase(inject('serverUrl'), options);
  onTestFinished(close);
  return url;
}

export async function backendOn(url: string, options?: PostgresOptions) {
  const backend = await openPostgres(url, { logger: recordingLogger(), ...options });
  onTestFinished(() => backend.close());
  return backend as Required<typeof backend>;
}

export const projectWith = (config: object, files = {}) =>
  scratch({ 'turnstream.json5': { gateway: { port: 0, token: OPERATOR }, hooks: WEBHOOKS, ...config }, ...files });

/** A real `serve` process. */
export async function serve(cwd: string) {
  const running = startCli(['serve'], { cwd });
  const [, url] = await running.printed(/Listening on (http:\/\/127\.0\.0\.1:\d+)\n/);
  return { ...running, ...clientOf(url!) };
}

export const inSession = (message: string, sessionKey = 'hook:a') => ({
  message,
  sessionKey,
  sessionMode: 'persistent',
});

/** A promise, and the function that resolves it. */
export function gate<Value = void>() {
  let open!: (value: Value) => void;
  return { opened: new Promise<Value>((resolve) => (open = resolve)), open };
}

/** Every row of every table, as text. */
export async function dumpOf(url: string) {
  const tables = await query<{ rows: string }>(
    url,
    `SELECT query_to_xml(format('SELECT * FROM %I.%I', schemaname, tablename), false, false, '')::text AS rows
    FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')`,
  );
  return tables.map(({ rows }) => rows).join('\n');
}
