// Secrets that are known by their place: under a name in a config file or in code, or in a URL.
import { after, anyCase, anyOf, sequence, type Shape } from './shape.js';
import { isCode, isSentence, isStandIn, isWords, wordsIn } from './values.js';

/** A person may have chosen it, so it can look like anything. */
const CHOSEN = anyOf(
  anyCase(/pass(?:word|wd|phrase)|requirepass|[_.-](?:pass|pwd?)|secret(?:[_.-]?key)?/),
  /\b[Pp]wd|;PWD/,
);

const GENERATED = anyOf(
  anyCase(/(?:api|access|account|private|auth|app|master|signing|encryption|license|subscription)[_.-]?key/),
  anyCase(/token|secret_key_base|key-data|[_"]auth/),
  /_KEY|\bpass|[?&]sig|-Signature/,
);

/** One of several, as in `DB_PASSWORD_PROD`. */
const WHICH = anyCase(/(?:_(?:\d\d?|prod|production|staging|dev|test|live|old|new))?/);

/** An agent has to hand these back to its tools, and they open nothing. A variable such as `PAGE_TOKEN` is not one. */
const HARMLESS = sequence(
  anyOf(
    anyCase(/(?:page|paging|pagination|next|continuation|cursor|sync|resume|progress|idempotency|request)[_.-]?token/),
    anyCase(/(?:public|publishable|idempotency|cache|partition|primary|sort|project|object|s3|session|storage)_key/),
  ),
  WHICH,
  '$',
);

const NAME = sequence(anyOf(CHOSEN, GENERATED), WHICH);
const [IS_CHOSEN, IS_NAME] = [sequence(CHOSEN, WHICH, '$'), sequence(NAME, '$')];

/** Whether a key's name says that its value is a secret. It must end that way: `token_type` holds none. */
export const isSecretName = (name: string): boolean =>
  IS_NAME.test(name) && (name.includes('_TOKEN') || !HARMLESS.test(name));

/** From the end of a name to its value. */
const SIGN = anyOf(
  // A type may come between, or the `value` of a Kubernetes variable.
  /["']?(?:\]|: ?str(?:ing)?|,?\s{1,24}"?value"?)?[ \t]{0,32}(?:[:=]|:=|=>)[ \t]{0,8}/,
  /: [|>]-?\r?\n {1,24}/, // A block in YAML
  /(?<=(?:^|\s)--[a-z-]{1,32}) /, // An option of a command
);

/** To the closing quote. What starts like the rest of a line of code follows a quote that was itself a closing one. */
const QUOTED = sequence(
  /(?![\s,;)]|[+.] |\+[\w.]{1,40}(?:\+["']|\)))/,
  anyOf(
    /(?<=")[^\r\n]*?(?:(?<!\\)(?:\\\\)*(?=")|(?![^\r\n]))/,
    // Here a quote is also escaped by a second one.
    /(?<=')(?!'(?!'))[^\r\n]*?(?:(?<![\\'])(?:[\\'][\\'])*(?='(?!'))|(?![^\r\n]))/,
    /(?<=`)[^`\r\n]+/,
  ),
);

const PLAIN = /[^\s"'`\\<,;&.)\]}]/;
/** Part of a value, unless it ends a link or a signature, or starts an escape, a tag or the next `name=value`. */
const JOINT =
  /(?:[.\]}]|\)(?![:\]{]|=>)|\\(?![nrtu"\\])|<(?!\/|br)|[,;&](?![\w.-]{1,32}(?: \w{1,16}){0,3}=|\w{1,32}:)){1,4}/;
const BARE = sequence(
  /(?<!["'`])(?![=>[{(|#]|--|\/[(^[\\])/,
  PLAIN,
  /\S*?/,
  after(PLAIN),
  sequence('(?!', JOINT, '?', PLAIN, ')'),
);

/** In a `.env` file, punctuation ends nothing. A quote may close the string that the whole file is in. */
const ENV_LINE = /(?<=(?:^|\n)[A-Z\d_]{1,64}=)(?!["'`])\S*?(?=[\s"]|$|\\[nrtu"\\]|['`](?!\w))/;

const ASSIGNMENT = sequence(/([?&;"]?[\w.-]+)/, '(', SIGN, ')', /(["'`]?)$/);

const NAMESPACED = /^[a-z_-]+(?:[.:/][a-z_-]+)+$/;

const isGenerated = (value: string): boolean =>
  /^[!-~]{8,}$/.test(value) && /[A-Za-z]/.test(value) && !NAMESPACED.test(value) && !isWords(value.replace(/\d$/, ''));

/** A value may be of any size, and its two ends tell what it is. */
const endsOf = (value: string): string => (value.length > 2_048 ? value.slice(0, 1_024) + value.slice(-1_024) : value);

/** Whether a string, as opposed to code, is a secret under that name. */
export function isSecretEntry(name: string, whole: string): boolean {
  const value = endsOf(whole);
  if (!isSecretName(name) || isStandIn(value)) return false;
  if (!IS_CHOSEN.test(name)) return isGenerated(value);
  // As in `RESET_PASSWORD = 'auth/reset-password'`.
  const words = wordsIn(name);
  const repeatsName = words.length > 1 && wordsIn(value.replaceAll('/', ' ')).join().includes(words.join());
  return value.length >= 4 && !repeatsName && !isSentence(value);
}

function isAssigned(value: string, before: string): boolean {
  const [, name = '', sign = '', quote] = ASSIGNMENT.exec(before) ?? [];
  // As in `shown ? 'password' : 'textarea'`.
  if (/\? ["'][\w-]+["'] : ["']$/.test(before)) return false;
  // In a variable of the environment a word is no identifier, and even a token may be one.
  const isVariable =
    /^"?[A-Z][A-Z\d_]*$/.test(name) && sign === '=' && !/^[a-z.]{2,}(?:\(\)?$|\[$|\.env\b)/.test(value);
  if (isVariable && /(?:TOKEN|API_?KEY)$/.test(name))
    return isSecretName(name) && value.length >= 6 && !isStandIn(value);
  if (!isSecretEntry(name, value)) return false;
  if (quote || isVariable) return true;
  return isCode(value) ? isWordInYaml(value, before) : /^[!-~]{6,}$/.test(value);
}

/** One plain word is as likely a variable or prose, unless its key is all that is before it on its line. */
const isWordInYaml = (value: string, before: string): boolean =>
  /^[a-z]{6,}$/.test(value) && /(?:^|\n) *(?:[a-z_.-]+|[A-Z_]+): $/.test(before) && !/pass|secret|hash/.test(value);

/** RFC 3986's `userinfo`. It may hold an apostrophe, which we take only inside a word: any other closes a string. */
const USER = /:\/\/(?:[^\s:/?#"'<>[\\]|\b'\b){0,128}:/;

/** Up to the last `@` before the host, since people leave theirs unescaped. Not a port, nor the tag of an image. */
const URL_PASSWORD =
  /(?!\d{1,5}[/?#,;|])(?:[^\s@"'`<>\\]|\b'\b){1,800}(?:@[^\s@"'`<>\\/?,;]{1,64}){0,3}(?=@(?!sha256:))/;

/** Such as `ssh://git@host:acme/shop@v2` and `http://host:$PORT/@kim`. */
const isPath = (value: string, before: string): boolean =>
  value.includes('/') && (/@[^/]*$/.test(before) || /^[${]|^[a-z_]{0,12}port\//i.test(value));

export const assignments: readonly Shape[] = [
  // One character spares most positions the longer look back.
  { regExp: sequence(after(/\W/), after(NAME, SIGN, /["'`]?/), anyOf(QUOTED, ENV_LINE, BARE)), confirm: isAssigned },
  {
    regExp: sequence(after(USER), URL_PASSWORD),
    confirm: (value, before) => !isStandIn(value) && !isPath(value, before),
    reach: 1_024,
  },
];
