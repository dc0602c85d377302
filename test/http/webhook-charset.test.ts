import { createHmac } from 'node:crypto';
import { expect, it } from 'vitest';
import { serve } from '../webhooks/support.js';

const SECRET = 'signing-secret';
const FORM = 'application/x-www-form-urlencoded';

async function postSigned(type: string, text: string, signed = Buffer.from(text, 'latin1')) {
  const signature = { scheme: 'github', secret: SECRET } as const;
  const { url, texts } = await serve({ mappings: [{ match: { path: 'in' }, signature, messageTemplate: '{{name}}' }] });
  const mac = createHmac('sha256', SECRET).update(signed).digest('hex');
  const response = await fetch(`${url}/hooks/in`, {
    method: 'POST',
    headers: { 'content-type': type, 'x-hub-signature-256': `sha256=${mac}` },
    body: Buffer.from(text, 'latin1'),
  });
  return { status: response.status, answer: await response.text(), texts: texts() };
}

it.each([
  ['application/json', '{"name":"Renée"}'],
  [FORM, 'name=Ren%E9e'],
  [FORM, 'payload=%7B%22name%22%3A%22Ren%E9e%22%7D'],
])('reads a signed webhook of %s with charset=iso-8859-1: %s', async (type, text) => {
  expect(await postSigned(`${type}; charset=iso-8859-1`, text)).toMatchObject({ status: 200, texts: ['Renée'] });
});

it('refuses those bytes with no charset, and says why', async () => {
  expect(await postSigned('application/json', '{"name":"Renée"}')).toEqual({
    status: 400,
    answer: expect.stringContaining('the body is not valid UTF-8 text'),
    texts: [],
  });
});

it('checks the signature over the bytes that were sent, and not over their text', async () => {
  const text = '{"name":"Renée"}';
  const sent = await postSigned('application/json; charset=iso-8859-1', text, Buffer.from(text));
  expect(sent).toMatchObject({ status: 401, texts: [] });
});
