import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Entry } from '../../src/sessions/store.js';
import { query } from '../../test/cluster/postgres.js';
import { stored } from '../server.js';
import type { Evidence, Run, ToolRun, Written } from './audit.js';

/** Without a last line that is still being written. */
export const linesOf = (file: string): string[] =>
  existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1).filter(Boolean) : [];

function transcript(lines: readonly string[]): Written[] {
  return lines.flatMap((line) => {
    const entry = JSON.parse(line) as Entry;
    if (entry.type !== 'message') return [];
    const { runId, message } = entry;
    const calls = message.role === 'assistant' ? message.content.filter(({ type }) => type === 'toolCall').length : 0;
    return { runId, role: message.role, calls, tag: /\[job [\d.]+\]/.exec(line)?.[0] };
  });
}

const toolRunsIn = (home: string): ToolRun[] =>
  linesOf(join(home, 'tool-runs.log')).map((line) => JSON.parse(line) as ToolRun);

type Left = Pick<Evidence, 'runs' | 'transcripts' | 'toolRuns'>;

/** What a stopped gateway has left in its state folder. */
export function readEvidence(home: string): Left {
  const sessions = join(home, 'sessions');
  return {
    runs: stored<Run>(home, 'SELECT record FROM runs ORDER BY rowid'),
    transcripts: readdirSync(sessions)
      .filter((name) => name.endsWith('.jsonl'))
      .map((name) => transcript(linesOf(join(sessions, name)))),
    toolRuns: toolRunsIn(home),
  };
}

/** The same, from its database. */
export async function queryEvidence(url: string, home: string): Promise<Left> {
  const runs = await query<Run>(
    url,
    `SELECT run_id::json AS "runId", attempts, ending::json->'status' AS status,
      ending::json->'code' AS code, ending::json->'reason' AS reason
    FROM turnstream.runs WHERE settled_at IS NOT NULL ORDER BY settled_at`,
  );
  const transcripts = await query<{ lines: string[] }>(
    url,
    'SELECT array_agg(entry ORDER BY position) AS lines FROM turnstream.entries GROUP BY transcript',
  );
  return { runs, transcripts: transcripts.map(({ lines }) => transcript(lines)), toolRuns: toolRunsIn(home) };
}
