// In JSON a line break is written `\n`, so to a guard's `\b` the next word begins with an n, and goes unseen.
// A handler that has read such a text and passed it is therefore asked again, with a space before each such word.
import { isObservable, mergeMap } from 'rxjs';
import { hasFields } from '../../operators/merge.js';
import type { Signalled } from '../../operators/types.js';
import { isThenable, within } from '../async/wait.js';
import { copy } from './copy.js';
import type { Rules } from './point.js';

/** The field of each point's event that may hold our own JSON: typed output, or a tool's object result. */
const TEXT_FIELDS: Readonly<Record<string, string | undefined>> = {
  before_model_call: 'messages',
  before_tool_result: 'message',
  tool_result_persist: 'message',
  before_message_write: 'message',
  before_agent_finalize: 'lastAssistantMessage',
  reply_payload_sending: 'payload',
  message_sending: 'content',
};

/** Not a parse: a long result is cut, and an earlier handler may have put words around it. */
const JSON_LIKE = /[[{]\s*"|^\s*(?:\[[^"]*,\s*)?"/;

/** Text and escapes by turns. An escaped backslash is among them, so that it starts no escape. */
const partsOf = (text: string): string[] => text.split(/(\\(?:[\\bfnrt]|u00[01][\da-fA-F]))/);

/** The word that the escape before this part hides, if it hides one. */
const hiddenIn = (parts: readonly string[], at: number): string | undefined =>
  at > 0 && at % 2 === 0 && parts[at - 1] !== '\\\\' ? /^\w+/.exec(parts[at] ?? '')?.[0] : undefined;

function spaced(text: string): string {
  if (!text.includes('\\') || !JSON_LIKE.test(text)) return text;
  return partsOf(text)
    .map((part, at, parts) => (hiddenIn(parts, at) ? ` ${part}` : part))
    .join('');
}

function sameStart(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return at;
}

/** Whether the second look changed a line where the first left it alone. Our space, and a cut that it moved, do not count. */
function foundMore(line: string, first: string, second: string, last: boolean): boolean {
  const cutShort = last && first !== line && line.startsWith(first) && first.startsWith(second);
  return sameStart(second, line) < sameStart(first, line) && !second.endsWith(first) && !cutShort;
}

/** The handler's rewrite of the real text, with those lines of the other in which it found more. */
function merged(original: string, real: string, other: string): string {
  const [before, first] = [partsOf(original), partsOf(real)];
  const second = partsOf(other).map((line, at) => (hiddenIn(before, at) ? line.replace(/^ /, '') : line));
  // The first look took the n of a line break for a letter, and broke the JSON.
  if (first.length < before.length && second.length === before.length) return second.join('');
  const inStep = first.findIndex((part, at) => at % 2 === 1 && (part !== before[at] || part !== second[at]));
  const lines = first.map((line, at) => {
    const [was = '', again = line] = [before[at], second[at]];
    const hidden = (inStep < 0 || at < inStep) && hiddenIn(before, at);
    return hidden && foundMore(was, line, again, at === first.length - 1) ? again : line;
  });
  return lines.join('');
}

/** Changes a text, or those of messages or of a payload. */
function mapTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (!hasFields(value)) return value;
  const field = 'text' in value ? 'text' : 'content';
  return field in value ? { ...value, [field]: mapTexts(value[field], change) } : value;
}

function textsIn(value: unknown): string[] {
  const texts: string[] = [];
  mapTexts(value, (text) => (texts.push(text), text));
  return texts;
}

function hidesAWord(value: unknown): boolean {
  if (typeof value === 'string') return spaced(value) !== value;
  return Array.isArray(value) ? value.some(hidesAWord) : hasFields(value) && hidesAWord(value.text ?? value.content);
}

type Fields = Record<string, unknown>;
type Call = (event: unknown, ctx: Signalled) => unknown;

const decoding = new WeakSet<object>();

/** Marks a handler that decodes escapes itself, as `redact` does, so that it is asked only once. */
export const readsEscapes = <Handler extends object>(handler: Handler): Handler => (decoding.add(handler), handler);

/** Wraps a handler of a point that carries text. It has one deadline and one trace, however often it is asked. */
export function seeingPastEscapes(
  hook: string,
  { mode, veto }: Rules,
  call: Call,
  check: (answer: unknown) => unknown,
): Call {
  const field = TEXT_FIELDS[hook];
  if (field === undefined || decoding.has(call)) return call;
  const unbounded = { who: `The ${hook} handler`, timeoutMs: 0 };
  const saysNo = (answer: Fields): boolean => veto?.is(answer) === true || answer.action === 'revise';

  /** Goes on with the handler's answer, unless that is a no. */
  const unlessNo = (raw: unknown, then: (answer: Fields) => unknown): unknown => {
    const next = (given: unknown): unknown => {
      const answer = (given === undefined || given === null ? {} : check(given)) as Fields;
      return saysNo(answer) ? answer : then(answer);
    };
    if (!isThenable(raw) && !isObservable(raw)) return next(raw);
    // On a Sync point that is a failure, which the caller reports.
    if (mode === 'sync') return raw;
    return within(unbounded, () => raw).pipe(mergeMap((given) => within(unbounded, () => next(given))));
  };

  const askTwice = (event: Fields, ctx: Signalled): unknown => {
    const originals = textsIn(event[field]);
    const again = { ...event, [field]: copy(mapTexts(event[field], spaced)) };
    // One that only counts has no use for a second look, and would count twice.
    let read = false;
    const watched = Object.defineProperty({ ...event }, field, {
      get: () => ((read = true), event[field]),
      set: (value: unknown) => (event[field] = value),
    });
    const withHiddenMasked = (answer: Fields, second: Fields): Fields => {
      const real = answer[field] ?? event[field];
      const [reals, others] = [textsIn(real), textsIn(second[field] ?? again[field])];
      if (reals.length !== originals.length || others.length !== originals.length) return answer;
      const texts = originals.map((original, at) => merged(original, reals[at] ?? '', others[at] ?? ''));
      if (texts.every((text, at) => text === reals[at])) return answer;
      return { ...answer, [field]: mapTexts(real, () => texts.shift() ?? '') };
    };
    return unlessNo(call(watched, ctx), (answer) =>
      read
        ? unlessNo(call(again, { ...ctx, rereading: true } as Signalled), (second) => withHiddenMasked(answer, second))
        : answer,
    );
  };
  return (event, ctx) => (hidesAWord((event as Fields)[field]) ? askTwice(event as Fields, ctx) : call(event, ctx));
}
