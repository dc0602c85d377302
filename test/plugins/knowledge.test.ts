import { createHooks } from '../../src/index.js';
import { knowledge } from '../../src/plugins/index.js';
import { expect, test } from 'vitest';
import { readMarkdown } from '../../src/node/built-ins/read-markdown.js';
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

test('a comment in code is no heading, and a long section is cut with nothing lost', () => {
  const code = '```sh\n# install\nnpm i\n```';
  expect(passagesOf({ path: 'a', text: `# A\n${code}` })).toEqual([{ path: 'a', title: 'A', text: code }]);
  const long = `${'一句话。'.repeat(900)}${'x'.repeat(4000)}`;
  const pieces = passagesOf({ path: 'a', text: long }).map(({ text }) => text);
  expect(pieces.join('')).toBe(long);
  expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThanOrEqual(1502);
});
