import * as z from 'zod';

const text = z.string().trim().min(1, 'must not be blank');
const count = z.int().positive();

export const wakeMode = z.enum(['now', 'next-heartbeat']);
export const sessionMode = z.enum(['isolated', 'persistent']);

/**
 * The timestamps of Slack and Standard Webhooks must be within five minutes of the clock.
 * - `github` takes the webhook's secret. A `ping` gets a 200, and starts no run.
 * - `slack` takes the app's signing secret. `url_verification` gets its challenge, and slash commands and interactions
 *   an empty 200.
 * - `standard-webhooks` takes `whsec_...`, or the public key `whpk_...`. Any of the first eight signatures may match.
 */
const signature = z.strictObject({ scheme: z.enum(['github', 'slack', 'standard-webhooks']), secret: text });

/**
 * Only the mappings that accept a request's token or signature are tried. One that could never work stops the start.
 *
 * In its turn, `ctx.metadata` is `{ hook, name, mapping?, thinking? }`. `hook` is its id, or `agent` for
 * `/hooks/agent`. `mapping` is what a chat calls it in an approval or a failure notice, such as `builds (/hooks/ci)`:
 * its `id`, or else its `name` if that is no template, and then its path.
 */
export const mappingConfig = z.strictObject({
  /** Default: `mapping-<n>`. */
  id: text.optional(),
  match: z
    .strictObject({
      /** Default: any path. */
      path: z.string().optional(),
      /** With `github` and no `signature`, the mapping takes the token, or a signature made with `github.secret`. */
      source: text.optional(),
      /**
       * For GitHub, the event and its action, as in `issues.opened`. For Slack, the event's type or the slash command.
       * For others, the payload's `type`. A name also matches the longer ones under it.
       *
       * A Slack message with a subtype is `message.<subtype>`, and a post by a bot or an app is
       * `message.bot_message.<bot_id>`. A mapping gets these only as follows:
       * - A subtype with text or files, such as `file_share` or `channel_join`: always.
       * - An edit (`message.message_changed`), a deletion, or another subtype with no text: if it lists that name, has
       *   a transform, or reads `event.subtype`, `event.message`, `event.previous_message` or `event.deleted_ts`.
       * - A bot's post: if it lists that name. `message.bot_message` alone names every bot, and so also an incoming
       *   webhook that posts the agent's own replies.
       *
       * An event that is not a person's plain text is also ignored if the text or the session key comes out blank for
       * it.
       */
      event: z.union([text, z.array(text).min(1)]).optional(),
    })
    .optional(),
  /** Checked in place of the token. */
  signature: signature.optional(),
  /** Default: `agent`. Several wakes that one request makes for one session are joined into one text. */
  action: z.enum(['agent', 'wake']).optional(),
  /**
   * Default: `now`. With `next-heartbeat` a wake cannot name a session, and counts as a repeat only if its text is the
   * last one waiting. With `now`, the rules for a turn's repeats apply.
   */
  wakeMode: wakeMode.optional(),
  /**
   * An object or an array is written as JSON, `{{path}}` is the path below `hooks.path`, and `{{now}}` the ISO time.
   * There are no filters or sections, and a `{{…}}` in a payload stays text. Headers are named in lower case. Templates
   * and transforms cannot read one whose name contains `authorization`, `cookie`, `token`, `signature`, `secret`,
   * `password`, `assertion`, `api-key` or `apikey`.
   */
  messageTemplate: z.string().optional(),
  textTemplate: z.string().optional(),
  name: z.string().optional(),
  /** If a placeholder in it comes out empty, the request gets a 400. */
  sessionKey: z.string().optional(),
  /** Default: `persistent`. With `isolated`, each turn has a transcript of its own. */
  sessionMode: sessionMode.optional(),
  agentId: text.optional(),
  /**
   * By default the reply goes to the default channel, if there is one. On `/hooks/agent`, asking for delivery where no
   * channel is named or is the default gets a 400, except that a gateway with no channels ignores a bare `deliver:
   * true`.
   */
  deliver: z.boolean().optional(),
  channel: text.optional(),
  to: z.string().optional(),
  model: z.string().optional(),
  /** A template. It is only passed on, in `ctx.metadata`. */
  thinking: z.string().optional(),
  timeoutSeconds: z.number().positive().optional(),
  /**
   * Gives the model the text as it is. Otherwise it stands between `<<<EXTERNAL_UNTRUSTED_CONTENT id="...">>>` markers
   * whose id the sender cannot guess, and imitations of those and tokens such as `<|im_start|>` are replaced. A wake is
   * wrapped too, unless its text is fixed in the config. A transform can set this, and a request cannot.
   */
  allowUnsafeExternalContent: z.boolean().optional(),
  /**
   * The batch is accepted or refused whole. If it starts several runs, the response also has `runIds` and `dispatched`.
   *
   * Under an idempotency key, an element is a repeat only if it is the same too. With no key or delivery id, it is a
   * repeat if an identical element came in an otherwise identical request a short while ago: always within five
   * minutes, and never after ten. At `/hooks/gmail`, it is one if it has the same mail `id` and asks for the same
   * turn.
   */
  forEach: text.optional(),
  /**
   * A JavaScript or TypeScript module, which is loaded at the start and on each reload. Default `export`: `default`, or
   * else `transform`. All its calls for one request share `timeoutMs`, by default 10 s, after which the sender gets a
   * 500. It runs in the gateway's process, so a synchronous endless loop cannot be stopped.
   *
   * It may return `kind` (`agent` or `wake`), `message`, `text`, `mode`, `name`, `sessionKey`, `sessionMode`,
   * `agentId`, `deliver`, `channel`, `to`, `accountId`, `model`, `thinking`, `timeoutSeconds` and
   * `allowUnsafeExternalContent`.
   */
  transform: z
    .strictObject({ module: text, export: text.optional(), timeoutMs: count.max(600_000).optional() })
    .optional(),
});

/**
 * A body is a JSON object or array, or a form. It is read as its byte order mark or its `charset` says, or else as
 * UTF-8, and bytes that do not fit get a 400. A form whose only field is `payload` is read as that field's JSON, as
 * GitHub and Slack send it. A name that a form or a query repeats has the list of its values. An integer too large for
 * a JavaScript number is read as a string. A `traceparent` header becomes the parent of the turn's spans.
 *
 * On `/hooks/agent` and `/hooks/wake`, a near miss of a field is a 400, and other unknown fields are ignored.
 *
 * With `waitForCompletion`, the response has a `completion`, unless the gateway stops first or the session is waiting
 * out an outage. It is `{ status, replyDisposition, stopReason?, calls?, delivered }`, and never has the reply's text.
 *
 * Besides 200, a request may get:
 * - 204: an empty batch, an event that no mapping takes, or a transform that skipped.
 * - 400: a bad field, key or body, or a token in the URL.
 * - 401: a missing or wrong token or signature.
 * - 404: no mapping matches. 405: the method is not POST.
 * - 408: the body is too slow. 413: it is past `maxBodyBytes` or `maxBatch`.
 * - 429: too many wrong tokens, or a full inbox.
 * - 500: a transform failed.
 * - 503: storage is down, or the gateway is stopping.
 */
export const webhooksConfig = z.strictObject({
  /** Default: false. */
  enabled: z.boolean().optional(),
  /**
   * Required, unless every mapping has a `signature`. After twenty wrong tokens in a minute, an address is locked out
   * for a minute, though the right token still works. The address is the connection's: `X-Forwarded-For` is not read.
   */
  token: z.string().trim().optional(),
  /** The start of every webhook's path. Default: `/hooks`. */
  path: z.string().optional(),
  mappings: z.array(mappingConfig).optional(),
  presets: z.array(z.enum(['gmail', 'github'])).optional(),
  /**
   * `hooks/transforms`, which is the default, or a folder inside it. A path or a link that leads out of it is refused
   * before anything is imported.
   */
  transformsDir: text.optional(),
  /** Default: a new `hook:<uuid>` each time. */
  defaultSessionKey: text.optional(),
  allowRequestSessionKey: z.boolean().optional(),
  /**
   * Default: `['hook:']`. Case is ignored, and `[]` allows any key. A fixed key in the config is checked only if you
   * set this.
   */
  allowedSessionKeyPrefixes: z.array(text).optional(),
  /**
   * The agents that webhooks may name, whatever their case. `*` is all. Without it a mapping may name any, a request
   * only `main`, and a transform `main` or its mapping's. A mapping that names another stops the start, and a request
   * or a transform gets a 400. A wake, and a turn that names no agent, go to the one that has the session, and are
   * accepted only if `main` is allowed.
   */
  allowedAgentIds: z.array(text).optional(),
  /** Default: 262,144. A form is measured once it is decoded, so JSON that fits also fits inside a form. */
  maxBodyBytes: count.optional(),
  /** The most elements of one `forEach`. Default: 200. */
  maxBatch: count.optional(),
  gmail: z
    .strictObject({
      allowUnsafeExternalContent: z.boolean().optional(),
      /**
       * Of one mail. Default: 20,000. A body may then have 100 × (3 × this + 8,192) bytes, and 32 MiB at most. If only
       * `maxBodyBytes` is set, that holds here too.
       */
      maxBytes: count.optional(),
      channel: text.optional(),
    })
    .optional(),
  /**
   * The preset takes `opened`, `edited`, `closed` and `reopened`, and of pull requests also `synchronize` and
   * `ready_for_review`. Default `secret`: the token.
   */
  github: z.strictObject({ secret: text.optional(), channel: text.optional() }).optional(),
});

export type WebhooksConfig = z.infer<typeof webhooksConfig>;
export type MappingConfig = z.infer<typeof mappingConfig>;
export type SignatureConfig = z.infer<typeof signature>;
