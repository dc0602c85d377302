import { existsSync } from 'node:fs';
import Libsql from 'libsql';
import { fileCounters } from '../../sqlite/counters.js';
import { addCount } from '../counters.js';
import type { Database } from '../database.js';
import { newlyCopied } from './ledger.js';
import type { Report } from './report.js';

export async function copyCounts(db: Database, file: string, report: Report): Promise<void> {
  if (!existsSync(file)) return;
  // Refuses a newer format.
  await fileCounters(file).get('');
  const source = new Libsql(file);
  const rows = source.prepare('SELECT name, total FROM counters').all([]) as { name: string; total: number }[];
  source.close();
  for (const { name, total } of rows) {
    report.counts += await db.transaction(async (sql) => {
      const fresh = await newlyCopied(sql, ['count', name], total);
      if (fresh === 0) return 0;
      await addCount(sql, JSON.parse(name) as string, fresh);
      return 1;
    }, 'counts');
  }
}
