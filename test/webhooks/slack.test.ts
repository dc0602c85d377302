import { randomUUID } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import type { MappingConfig } from '../../src/gateway/webhooks/config.js';
import type { Transform } from '../../src/gateway/webhooks/transform.js';
import { fromSlack, serve } from './support.js';

// The shapes are those of docs.slack.dev/reference/events/message and of @slack/types.
const person = { user: 'U1', text: 'Hello' };
const viaWebhook = { subtype: 'bot_message', bot_id: 'B1', text: 'A reply' };
const otherApp = { user: 'U2', bot_id: 'B2', app_id: 'A2', text: 'Disk full' };
const ownApp = { bot_id: 'B1', app_id: 'A1', text: 'A reply' };
const ownUser = { user: 'UBOT', bot_id: 'B1', text: 'A reply' };
const editOf = (message: object) => ({ subtype: 'message_changed', hidden: true, message, previous_message: person });
const edit = editOf({ ...person, text: 'Hello again' });
const deletion = { subtype: 'message_deleted', hidden: true, deleted_ts: '1.1', previous_message: person };

async function slackWith(mappings: MappingConfig[], transform: Transform = () => undefined) {
  const signature = { scheme: 'slack', secret: 'dummy' } as const;
  const served = await serve(
    { mappings: mappings.map((one) => ({ signature, messageTemplate: '{{event.text}}', ...one })) },
    { loadTransform: () => Promise.resolve(transform) },
  );
  async function send(event: object) {
    const body = JSON.stringify({
      type: 'event_callback',
      api_app_id: 'A1',
      event_id: randomUUID(),
      authorizations: [
        { user_id: 'UBOT', is_bot: true },
        { user_id: 'U1', is_bot: false },
      ],
      event: { type: 'message', channel: 'C1', ts: '1.2', ...event },
    });
    return (await served.post('slack', body, fromSlack('dummy', body))).status;
  }
  return { ...served, send };
}

const match = { event: 'message' };

describe.each<[string, MappingConfig]>([
  ['for messages', { match, sessionKey: 'hook:{{event.user}}' }],
  ['for any event, whose text is never blank', { messageTemplate: 'Said: {{event.text}}' }],
])('a mapping %s', (_, mapping) => {
  it.each([
    ['a reply through an incoming webhook', viaWebhook],
    ['a reply of its own app', ownApp],
    ['a reply of its own bot user', ownUser],
    ['a mention in its own reply', { ...ownUser, type: 'app_mention' }],
    ['another bot', otherApp],
    ['a bot with no id', { subtype: 'bot_message', text: 'Hi' }],
    ['an edit', edit],
    ['a deletion', deletion],
    ['a change of a thread', { subtype: 'message_replied', hidden: true, message: person }],
    ['a withheld message', { subtype: 'ekm_access_denied', user: 'UREVOKEDU', text: 'Hidden' }],
    ['an unknown subtype with no text', { subtype: 'novelty' }],
  ])('ignores %s', async (_, event) => {
    const { send, jobs } = await slackWith([mapping]);
    expect(await send(event)).toBe(204);
    expect(jobs).toEqual([]);
  });

  it('takes what people write', async () => {
    const { send, jobs } = await slackWith([mapping]);
    for (const subtype of [undefined, 'file_share', 'me_message', 'thread_broadcast', 'channel_join']) {
      expect(await send({ ...person, subtype })).toBe(200);
    }
    expect(jobs).toHaveLength(5);
  });
});

it('ignores a file with no words, unless the template has something to say of it', async () => {
  const file = { ...person, subtype: 'file_share', text: '', files: [{ name: 'a.png' }] };
  expect(await (await slackWith([{ match }])).send(file)).toBe(204);
  expect(await (await slackWith([{ action: 'wake', textTemplate: '{{event.text}}' }])).send(file)).toBe(204);
  expect(await (await slackWith([{ messageTemplate: '{{event.files[0].name}}' }])).send(file)).toBe(200);
});

it('still refuses a person’s message that a mistaken template makes nothing of', async () => {
  const { send } = await slackWith([{ match, messageTemplate: '{{event.txet}}' }]);
  expect(await send(person)).toBe(400);
});

it('takes another bot’s mention', async () => {
  const { send } = await slackWith([{ match: { event: 'app_mention' } }]);
  expect(await send({ ...otherApp, type: 'app_mention' })).toBe(200);
});

it.each<[MappingConfig, object, string]>([
  [{ match: { event: 'message.bot_message' } }, otherApp, 'Disk full'],
  [{ match: { event: ['message', 'message.bot_message.B2'] } }, otherApp, 'Disk full'],
  [{ match: { event: 'message.message_deleted' }, messageTemplate: 'Gone' }, deletion, 'Gone'],
  [{ match, messageTemplate: '{{payload.event.message.text}}' }, edit, 'Hello again'],
  [{ match, messageTemplate: '{{event.previous_message.text}}' }, deletion, 'Hello'],
  [{ match: { event: 'message.bot_message.B2' }, transform: { module: 'any' } }, otherApp, 'Disk full'],
])('%j gets what it asks for, but never its own app’s', async (mapping, event, text) => {
  const { send, texts } = await slackWith([{ match, messageTemplate: 'For people' }, mapping]);
  for (const own of [ownApp, ownUser, editOf(ownApp)]) expect(await send(own)).toBe(204);
  expect(await send(event)).toBe(200);
  expect(texts()).toEqual([text]);
});

it.each<MappingConfig>([
  { match: { event: ['message', 'message.bot_message.B2'] } },
  { match, messageTemplate: '{{event.text}}{{event.message.text}}' },
  { match, messageTemplate: '{{event.user}}{{event.bot_id}}: {{event.text}}' },
  { match, transform: { module: 'any' } },
  { transform: { module: 'any' } },
])('%j does not thereby ask for every bot', async (mapping) => {
  expect(await (await slackWith([mapping])).send(viaWebhook)).toBe(204);
});

it('lets a transform take an edit, and ignores a deletion that it makes nothing of', async () => {
  const { send, texts } = await slackWith(
    [{ match, transform: { module: 'any' }, sessionKey: 'hook:{{event.message.user}}' }],
    ({ payload }) => ({ message: (payload.event as { message?: typeof person }).message?.text }),
  );
  expect(await send(edit)).toBe(200);
  expect(await send(deletion)).toBe(204);
  expect(texts()).toEqual(['Hello again']);
});
