// Secrets that are known by their own form, wherever they stand.
import { after, anyCase, anyOf, atLeast, sequence, type Shape } from './shape.js';
import { isStandIn, isWords, wordsIn } from './values.js';

// Not `\b`, which would pass over a token in Markdown's _italics_. The end of a colour is no letter, nor is
// that of `=3D`, an e-mail's way to write `=`.
const WORD_START = /(?<![A-Za-z\d](?<!\[[\d;]{1,20}m|=3D)_?)/;

/** Looks back only once the prefix is there. To do that at each position takes six times as long. */
const token = (prefix: RegExp, rest: RegExp): RegExp => sequence(prefix, after(WORD_START, prefix), rest);

// Each form names its maker's description. Where that promises a prefix and no length, a token runs to the end of its
// word. The least length is ours, and only keeps out names and placeholders.
const letters = (least: number): RegExp => atLeast(least, /[A-Za-z\d]/);
const word = (least: number): RegExp => atLeast(least, /[\w-]/);
/** For those that may have further parts, as when they hold a JSON Web Token. */
const dotted = (least: number): RegExp => sequence(word(least), /(?:\.[\w-][\w-]+){0,16}/);

/**
 * The kinds that slackapi's slack-cli, node-slack-sdk and bolt-python name. One that they do not name counts if
 * numbers follow, as in the examples of docs.slack.dev. A token that expires has `xoxe.` in front.
 */
const SLACK = token(/x(?:oxe\.x)?(?:ox[a-z]|app|wfp)-/, sequence(/(?:(?<!ox[^abepr]-)|\d{1,16}-(?=\d))/, dotted(10)));

/** Discord's API reference has only an example. It has three parts, and the first is an id's digits in base64. */
const DISCORD = token(
  /[MNO][DTjz]/,
  sequence(/(?:[AEIMQUYcgk][w-z0-5][MNO][DTjz]){5}\w{0,5}\.[\w-]{1,64}\./, word(20)),
);

/**
 * RFC 7515 and 7516: a JSON object in base64url, which may have spaces, and up to four more parts, of which one may be
 * empty. That header may hold certificates, and only the first in a word is read so far.
 */
const JWT = token(
  /e(?:y[JA]|w[o0])/,
  /(?:(?<=J)[\w-]|[giJK])(?:[\w-]{9,127}|(?<![\w-]{6})[\w-]{128,8000})(?:\.\.?[\w-]+){1,16}/,
);

const PREFIXED = anyOf(
  token(/[sr]k[-_]/, word(20)), // openai/codex, anthropics/claude-code-action, stripe/stripe-cli
  token(/wh(?:sec|sk)_/, sequence(atLeast(20, /[A-Za-z\d+/]/), /={0,2}/)), // The Standard Webhooks spec, stripe-node
  token(/gh[pour]_/, letters(20)), // github/docs, on credential types
  token(/ghs_/, dotted(20)),
  token(/github_pat_/, atLeast(20, /\w/)),
  token(/gl/, sequence(/(?:pat|oas|dt|rtr?|cbt|ptt|ft|imt|agent|wt|soat|ffct)-/, dotted(20))), // GitLab's token table
  token(/npms?_/, letters(36)), // npm/redact
  token(/pypi-/, word(85)), // pypi/warehouse, on reporting secrets
  token(/dckr_[po]at_/, word(15)), // docker/docs, the Hub's API
  token(/hf_/, anyOf(letters(20), sequence(/(?:jwt|oauth)_/, dotted(20)))), // huggingface/hub-docs and its client
  token(/A[KS]IA/, atLeast(16, /[A-Z\d]/)), // The AWS SDK's model of STS
  token(/AIza/, word(35)), // Google Cloud's page on API keys
  token(/ya29\./, sequence(atLeast(19, /[\w.-]/), /[\w-]/)), // google/osv-scalibr
  token(/SG\./, sequence(/[\w-]{16,49}\./, word(16))), // twilio/sendgrid-oai: an id and a secret, 69 characters in all
  token(/shp(?:at|ca|pa|ss)_/, letters(32)), // The changelog of shopify.dev
  token(/sb_secret_/, word(20)), // supabase/supabase
  token(/hv[sbr]\./, word(24)), // hashicorp/vault
  SLACK,
  DISCORD,
  JWT,
);

/**
 * tdlib/telegram-bot-api takes a bot's id, a colon and any secret. Outside its URLs that could be a time and a nonce, so
 * there the secret must start with `AA`, as in Telegram's guide to BotFather.
 */
const TELEGRAM = sequence(
  /[1-9](?<!\d\d)/,
  anyOf(sequence(/\d{5,16}:AA/, word(30)), sequence(/(?<=\/bot\d)\d{0,16}:/, word(20))),
);

/** RFC 7468, and OpenPGP's armour, which may start with comments. */
const PRIVATE_KEY = sequence(
  /-----BEGIN [A-Z\d -]{0,32}PRIVATE KEY(?: BLOCK)?-----/,
  // Code that only names the first line has no base64 after it.
  /(?=\s{1,32}Comment: |[^]{0,256}?[A-Za-z\d+/]{32})/,
  /[^]*?(?:-----END [A-Z\d -]{1,52}?-----|$)/,
);

/** RFC 6750's `b64token`. It ends in no dot, which would be a sentence's. */
const credentials = (least: number): RegExp => sequence(atLeast(least - 1, /[\w.~+/-]/), /[\w~+/-]=*/);

const BEARER = anyCase(/bearer/);
/** docs.slack.dev and slackapi/slack-github-action. */
const SLACK_WEBHOOK = /hooks\.slack(?:-gov)?\.com\/(?:services|triggers)\/\w{1,24}\/\w{1,24}\//;
/** discord/discord-api-docs, which also has the scheme `Bot`. */
const DISCORD_WEBHOOK = /\/api(?:\/v\d\d?)?\/webhooks\/\d{17,20}\//;

/** Known by what stands before them. */
const INTRODUCED = anyOf(
  sequence(after(BEARER, ' {1,8}'), /(?=[\w.~+/-]{0,32}\d)/, credentials(20)),
  // In a form's data each plus is a space, so one among the first characters shows that these are words.
  sequence(after(BEARER, /\+/), /(?=[\w.~/-]{0,32}\d)[\w.~/-]{19}[\w.~+/-]*[\w~+/-]=*/),
  sequence(after(anyCase(/authorization["']?[:=,] ?["']?(?:basic|token|bearer|bot) {1,8}/)), credentials(8)),
  sequence(after(anyOf(SLACK_WEBHOOK, DISCORD_WEBHOOK)), word(20)),
);

/** Such as `sk-learn-for-beginners`, `xoxb-your-bot-token` and the end of `Authorization: Bearer undefined`. */
function isSlug(text: string): boolean {
  if (text.length > 120 || !isWords(text)) return false;
  // One in 400 short random tokens can be spoken too, but it changes case more often than a name does.
  return (
    !/[a-z][A-Z]/.test(text) || isStandIn(text) || (text.length >= 5 * wordsIn(text).length && !/[A-Z]{2}/.test(text))
  );
}

export const tokens: readonly Shape[] = [
  {
    // One character spares most positions the longer looks back.
    regExp: anyOf(PREFIXED, TELEGRAM, PRIVATE_KEY, sequence(after(/[ +/]/), INTRODUCED)),
    confirm: (match) => !isSlug(match),
    reach: 8_192,
  },
];
