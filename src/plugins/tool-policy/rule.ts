import * as z from 'zod';
import type { Params } from '../../messages/messages.js';
import { oneOrMore, toRegExp } from '../options.js';
import { stringsIn } from '../text/encodings.js';
import { itemsOf, valuesAt } from './argument.js';
import { isLocation, isUnder } from './paths.js';
import { holdsWord, wordForms } from './words.js';

export type ToolAction = 'allow' | 'deny' | 'ask';

/**
 * Fits a file's path that leads into a folder, once `.` and `..` are resolved. Links are not followed.
 *
 * These are in doubt, so they fit `deny` and `ask`, and not `allow`:
 * - a relative path when the folder is absolute, or the reverse, if there is no `base`;
 * - a path that starts with `~` or a variable, and a URL;
 * - a path whose place depends on case, on Unicode form, on decoding `%2e%2e`, or on whether `\` is a separator. For a
 *   Windows folder, it always is one.
 */
export interface PathCondition {
  /** The folder, or several. It is not a glob, so `*` is refused. */
  readonly under: string | readonly string[];
  /** The folder that the tool starts a relative path from. */
  readonly base?: string;
}

/**
 * Fits a call while no such call has succeeded in the session. With `allow`, it fits only if none was made at all, not
 * even one that failed. An earlier value that `redact` masked is the same as no other.
 */
export interface WithoutCondition {
  /** Names, or patterns such as `lookup_*`. */
  readonly tool: string | readonly string[];
  /** The arguments that the two calls have to agree in. */
  readonly same?: string | readonly string[];
}

/**
 * Fits a call that would take the number of the rule's calls past `calls`, or their sum of one argument past `max`.
 *
 * It counts the calls that fit the rule's `tool` and `args`, whichever rule decided them. Those that ran, failed or
 * wait for an approval count. Those that were blocked or denied, or have expired, do not. An earlier value that
 * `redact` masked fits any `args`.
 *
 * Amounts are added as decimals, so 0.1 and 0.2 fit under 0.3. One that is missing, masked, negative or not a number is
 * over. If such a call is approved, every later one is over too.
 */
export type OverCondition = ({ readonly calls: number } | { readonly sum: string; readonly max: number }) & {
  /**
   * `sender` counts by sender and UTC day, across sessions, in the plugin's `counters`. Default: `session`. By sender:
   * - Each amount is rounded up to a millionth, and the limit can be at most 1,000,000,000.
   * - Changing the limit keeps the day's count. Changing the rule's `tool`, `args` or `sum` starts a new one.
   * - A deferred call is judged again when it is allowed, and counts on that day.
   * - If the counters are down, the call does not run, and a gateway's job waits. If they or the process fail in the
   *   middle of counting a call, it may stay counted until midnight.
   */
  readonly per?: 'session' | 'sender';
};

export interface ToolRule {
  /** Names, or patterns such as `web_*`. */
  readonly tool: string | readonly string[];
  /**
   * By an argument's name, or a path such as `options.mode`: what its value has to match. All have to. `files.path`,
   * `files[].path` and `files[*].path` mean every item of a list, and `files[0].path` or `files.0.path` the first. A
   * name may itself have dots, and a key that so leads to several values counts as a list. An object, a number or a
   * boolean is matched as its JSON.
   *
   * `allow` needs every item of a list to match as it is written. `deny` and `ask` need one, and also search decoded
   * text, a list joined by spaces, and each string and name inside an object. That wider search is used only if the
   * pattern has a literal letter or digit, has none inside `(?!…)`, `(?<!…)` or `[^…]`, and what it matches has one.
   */
  readonly args?: Readonly<Record<string, RegExp | string | PathCondition>>;
  readonly without?: WithoutCondition;
  readonly over?: OverCondition;
  readonly action: ToolAction;
  /** Told to the model on `deny`, and to the approver on `ask`. */
  readonly reason?: string;
  /** With `ask`: the turn does not wait, and the call runs once it is approved. */
  readonly deferred?: boolean;
  /** With `ask`: how long the approver has. */
  readonly timeoutMs?: number;
}

const folder = z
  .string()
  .min(1)
  .refine(isLocation, 'expected the path of a folder')
  .refine(
    (path) => !path.includes('*'),
    'a folder is not a glob. Name it without *, which covers all that is inside it, or give a regular expression',
  );
const pathCondition = z.strictObject({ under: oneOrMore(folder), base: folder.optional() });
const condition = z
  .union(
    [z.instanceof(RegExp), z.string().min(1), pathCondition],
    'expected a regular expression, or { under: folder }',
  )
  .transform((given, ctx) => {
    if (typeof given === 'object' && 'under' in given) return given;
    const regExp = toRegExp(given, ctx);
    return { given, regExp, forms: regExp instanceof RegExp ? wordForms(regExp) : [] };
  });

/** An expression, a list in one string, or one of OpenClaw's groups. */
const NOT_A_NAME = /[\s|,^$()[\]{}?+\\/]|(?:^|_)\.\*|^group:/;
const toolName = z
  .string()
  .trim()
  .min(1)
  .refine(
    (name) => !NOT_A_NAME.test(name),
    "No tool has such a name. Give a name, in which * stands for any text, or a list: ['bash', 'web_*']",
  );

const argument = z
  .string()
  .min(1)
  .transform((path) => path.normalize());
const without = z.strictObject({ tool: oneOrMore(toolName), same: oneOrMore(argument).optional() });

/** Counters hold doubles, and count in millionths. */
const MOST_PER_SENDER = 1e9;
const over = z
  .strictObject({
    calls: z.int().nonnegative().optional(),
    sum: argument.optional(),
    max: z.number().nonnegative().optional(),
    per: z.enum(['session', 'sender']).default('session'),
  })
  .refine(
    ({ calls, sum, max }) =>
      calls === undefined ? sum !== undefined && max !== undefined : (sum ?? max) === undefined,
    "Give either a number of calls, as { calls: 3 }, or an argument and its limit, as { sum: 'cents', max: 5000 }",
  )
  .transform(({ calls = 0, sum, max = calls, per }) => ({ sum, max, per }))
  .refine(
    ({ max, per }) => per === 'session' || max <= MOST_PER_SENDER,
    `A limit per sender can be at most ${MOST_PER_SENDER}`,
  );

export const actionSchema = z.enum(['allow', 'deny', 'ask']);
export const ruleSchema = z
  .strictObject({
    tool: oneOrMore(toolName),
    args: z.record(z.string(), condition).optional(),
    without: without.optional(),
    over: over.optional(),
    action: actionSchema,
    reason: z.string().optional(),
    deferred: z.boolean().optional(),
    timeoutMs: z.number().positive().optional(),
  })
  .refine(
    ({ action, deferred, timeoutMs }) => action === 'ask' || (!deferred && timeoutMs === undefined),
    "deferred and timeoutMs are for action: 'ask'",
  );
export type Rule = z.infer<typeof ruleSchema>;
export type Without = z.infer<typeof without>;
/** With no `sum`, each call counts as 1. */
export type Over = z.infer<typeof over>;
export type Condition = z.infer<typeof condition>;

/** Says which calls a rule is for. Its place in the list does not, since editing a config would hand its grants to another. */
export const keyOf = ({ tool, args, without, over }: Rule): string =>
  JSON.stringify({ tool, args, without, over }, (key, value: unknown) =>
    key === 'forms' && Array.isArray(value) ? undefined : value instanceof RegExp ? String(value) : value,
  );

const asText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));

/** Each list of words inside a value, as the command line that it would make. */
function linesIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  const items: unknown[] = Object.values(value);
  const isLine = Array.isArray(value) && items.every((item) => typeof item !== 'object');
  return isLine ? [items.join(' ')] : items.flatMap(linesIn);
}

/** What `allow` needs: no doubt. Decoding could only make more calls fit, so the value counts as it is written. */
function surelyFits(condition: Condition, value: unknown): boolean {
  if (value === undefined) return false;
  if ('regExp' in condition) return condition.regExp.test(asText(value));
  return typeof value === 'string' && condition.under.some((one) => isUnder(value, one, condition.base) === true);
}

/** What `deny` and `ask` need: one way to read the value so that it fits. */
function mayFit(condition: Condition, value: unknown): boolean {
  if ('regExp' in condition) {
    const plain = itemsOf(value).flatMap((item) => (item === undefined ? [] : asText(item)));
    if (plain.some((text) => condition.regExp.test(text))) return true;
    return [...new Set([...plain, ...stringsIn(value), ...linesIn(value)])].some((text) =>
      holdsWord(condition.forms, text),
    );
  }
  return stringsIn(value).some((path) => condition.under.some((one) => isUnder(path, one, condition.base) !== false));
}

export function fitsArgs({ args = {}, action }: Rule, params: Params): boolean {
  return Object.entries(args).every(([path, condition]) => {
    const found = valuesAt(params, path.normalize());
    // One harmless item must neither get a list allowed nor keep it from being denied.
    if (action !== 'allow') return found.some((value) => mayFit(condition, value));
    const items = itemsOf(found);
    return items.length > 0 && items.every((item) => surelyFits(condition, item));
  });
}
