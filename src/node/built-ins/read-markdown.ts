import { readdir, readFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { decodeText } from '../../http/decode-text.js';
import type { KnowledgeDocument } from '../../plugins/knowledge/passages.js';

async function* documentsIn(dir: string, under: string): AsyncGenerator<KnowledgeDocument> {
  const entries = await readdir(join(dir, under), { withFileTypes: true });
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = posix.join(under, entry.name);
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
    if (entry.isDirectory()) yield* documentsIn(dir, path);
    else if (/\.(md|markdown|mdx)$/i.test(entry.name)) {
      const file = join(dir, path);
      yield { path, text: decodeText(await readFile(file), { name: file }) };
    }
  }
}

/** The Markdown files in a folder and below it, but for hidden ones and `node_modules`. */
export async function readMarkdown(dir: string): Promise<KnowledgeDocument[]> {
  const documents: KnowledgeDocument[] = [];
  for await (const document of documentsIn(dir, '')) documents.push(document);
  return documents;
}
