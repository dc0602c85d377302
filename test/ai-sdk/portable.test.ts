import { expect, test } from 'vitest';
import { Offer } from '../../src/models/request/offer.js';
import { portable } from '../../src/models/request/portable.js';

const sentAs = (messages: any[]) => portable(messages, new Offer([], { provider: 'p', model: 'm' }), () => true);

test('half of a surrogate pair is replaced, and a whole one is kept', () => {
  expect(sentAs([{ role: 'user', content: 'a\ud83d b 😀' }])[0].content).toBe('a\ufffd b 😀');
});

test.each([
  ['a b', 'a_b'],
  ['', '_'],
])('the made-up tool name %j becomes %j, in the call and in its result', (name, sent) => {
  const call = {
    role: 'assistant',
    provider: 'p',
    model: 'm',
    content: [{ type: 'toolCall', id: 'c', name, arguments: {} }],
  };
  const result = { role: 'toolResult', toolCallId: 'c', toolName: name, content: [] };
  expect(sentAs([call, result])).toMatchObject([{ content: [{ name: sent }] }, { toolName: sent }]);
});
