import { symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createHooks } from '../../src/index.js';
import { knowledge } from '../../src/plugins.js';
import { expect, test } from 'vitest';
import { readMarkdown } from '../../src/storage/read-markdown.js';
import { passagesOf } from '../../src/plugins/knowledge/passages.js';
import { scratch } from '../support/process.js';
import { rig } from './rig.js';

const files = {
  'shop.md': '\ufeff# Shop\r\n## Refunds\r\nThe money is back in 14 days.\r\n## Shipping\r\nWhat we ship takes a week.',
  'zh/售后.MD': '# 售后\n## 退货\n商品签收后七天内可以申请退款。\n## 保修\niPhone屏幕的保修期为两年，不收费。',
  '.git/x.md': 'refunds',
  'node_modules/x.md': 'refunds',
  'x.txt': 'refunds',
};

test.each([
  ['How do I get a refund?', ['shop.md: Shop > Refunds']],
  ['请问怎么申请退款？', ['zh/售后.MD: 售后 > 退货']],
  ['ＩＰＨＯＮＥ多少钱', ['zh/售后.MD: 售后 > 保修']],
  ['What is the weather?', []],
  ['今天可以去公园吗？', []],
  ['', []],
])('"%s" finds %j', async (prompt, sources) => {
  const hooks = createHooks();
  hooks.use(knowledge({ documents: await readMarkdown(scratch(files)) }));
  const result = await hooks.dispatch('before_prompt_build', { prompt, messages: [] });
  expect(result?.prependContext.match(/(?<=^\[).*(?=\]$)/gm) ?? []).toEqual(sources);
});

test('a passage reaches the model, and is not stored', async () => {
  const { send, model, agent } = rig([knowledge({ documents: await readMarkdown(scratch(files)) })], ['ok']);
  await send('refunds');
  expect(model.requests[0].messages[0].content).toMatch(/back in 14 days\.\n\nrefunds$/);
  expect(JSON.stringify(await agent.history('s'))).not.toContain('14 days');
});

const MENU = '# Café\nA crème costs 5 €.';

function folderWith(bytes: Uint8Array) {
  const dir = scratch();
  writeFileSync(join(dir, 'menu.md'), bytes);
  return dir;
}

test.each([
  ['LE', Buffer.from(`\ufeff${MENU}`, 'utf16le')],
  ['BE', Buffer.from(`\ufeff${MENU}`, 'utf16le').swap16()],
])('a file in UTF-16%s with a BOM is found', async (_, bytes) => {
  const { send, model } = rig([knowledge({ documents: await readMarkdown(folderWith(bytes)) })], ['ok']);
  await send('crème');
  expect(model.requests[0].messages[0].content).toContain('[menu.md: Café]\nA crème costs 5 €.');
});

test.each([
  ['Windows-1252', Buffer.from('# Café', 'latin1'), 'menu.md is not valid UTF-8 text. Convert it to UTF-8'],
  ['UTF-16 with no BOM', Buffer.from('# Menu', 'utf16le'), 'menu.md holds NUL characters'],
])('a file in %s is refused by name', async (_, bytes, message) => {
  await expect(readMarkdown(folderWith(bytes))).rejects.toThrow(message);
});

test('a file that is too large is refused by name', async () => {
  const dir = folderWith(Buffer.from(MENU));
  truncateSync(join(dir, 'menu.md'), 16 * 2 ** 20 + 1);
  await expect(readMarkdown(dir)).rejects.toThrow('menu.md is larger than 16 MB');
});

test('a linked folder is read, once, and a dead link is passed over', async () => {
  const dir = scratch({ 'notes/a.md': 'A', 'shared/b.md': 'B' });
  symlinkSync(join(dir, 'shared'), join(dir, 'notes/shared'), 'junction');
  symlinkSync(join(dir, 'notes'), join(dir, 'shared/back'), 'junction');
  symlinkSync(join(dir, 'gone'), join(dir, 'notes/dead'), 'junction');
  expect((await readMarkdown(join(dir, 'notes'))).map(({ path }) => path)).toEqual(['a.md', 'shared/b.md']);
});

test('a file that is one long line after a # is text, and is cut', () => {
  const passages = passagesOf({ path: 'a', text: `# ${'word '.repeat(500)}` });
  expect(passages.map(({ title }) => title)).toEqual(['', '']);
});

test('a comment in code is no heading, and a long section is cut with nothing lost', () => {
  const code = '```sh\n# install\nnpm i\n```';
  expect(passagesOf({ path: 'a', text: `# A\n${code}` })).toEqual([{ path: 'a', title: 'A', text: code }]);
  const long = `${'一句话。'.repeat(900)}${'x'.repeat(4000)}`;
  const pieces = passagesOf({ path: 'a', text: long }).map(({ text }) => text);
  expect(pieces.join('')).toBe(long);
  expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThanOrEqual(1502);
});
