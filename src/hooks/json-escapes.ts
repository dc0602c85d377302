// In JSON a line break is written `\n`, so to a guard's `\b` or `^` the next word begins with an n, and goes unseen.
// A handler that passes such a text is therefore asked again, about the same JSON without those escapes.
import { isObservable, mergeMap } from 'rxjs';
import { isThenable, within } from '../async/wait.js';
import { hasFields } from '../../operators/merge.js';
import type { Answer, Signalled } from '../../operators/types.js';
import { copy } from './copy.js';
import type { Rules } from './point.js';
import { alike } from './trace.js';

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

/** For each control character, one that JSON takes unescaped, and that a pattern reads in the same way. */
const STAND_INS = Array.from({ length: 32 }, (_, code) => {
  const character = String.fromCharCode(code);
  const standIn = { '\n': '\u2028', '\r': '\u2029', '\t': '\u205f' }[character] ?? String.fromCharCode(0x2400 + code);
  return [JSON.stringify(character).slice(1, -1), standIn] as const;
});
const UNESCAPED = new Map(STAND_INS);
const ESCAPED = new Map(STAND_INS.map(([escape, standIn]) => [standIn, escape]));

/** Not a parse: a long result is cut, and an earlier handler may have put words around it. */
const JSON_LIKE = /^\s*[[{"]|[[{]\s*"/;

const unescaped = (text: string): string =>
  JSON_LIKE.test(text)
    ? text.replace(/\\(?:u00[01].|.)/g, (escape) => UNESCAPED.get(escape.toLowerCase()) ?? escape)
    : text;
const escaped = (text: string): string =>
  text.replace(/[\u2028\u2029\u205f\u2400-\u241f]/g, (one) => ESCAPED.get(one) ?? one);

/** Whether a text, or a message or a payload, has JSON with a backslash in it. */
function hasEscapes(value: unknown): boolean {
  if (typeof value === 'string') return value.includes('\\') && unescaped(value) !== value;
  if (Array.isArray(value)) return value.some(hasEscapes);
  return hasFields(value) && hasEscapes(value.text ?? value.content);
}

function mapTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (!hasFields(value)) return value;
  const field = 'text' in value ? 'text' : 'content';
  return field in value ? { ...value, [field]: mapTexts(value[field], change) } : value;
}

type Fields = Record<string, unknown>;
type Call = (event: unknown, ctx: Signalled) => unknown;

const decoding = new WeakSet<object>();

/** Marks a handler that decodes escapes itself, as `redact` does, so that it is asked only once. */
export const readsEscapes = <Handler extends object>(handler: Handler): Handler => (decoding.add(handler), handler);

export const isReadingEscapes = (handler: object): boolean => decoding.has(handler);

/** Wraps a handler of a point that carries text. It has one deadline and one trace, however often it is asked. */
export function seeingPastEscapes(
  hook: string,
  { mode, veto }: Rules,
  call: Call,
  check: (answer: unknown) => unknown,
): Call {
  const field = TEXT_FIELDS[hook];
  if (field === undefined) return call;
  const unbounded = { who: `The ${hook} handler`, timeoutMs: 0 };
  const saysNo = (answer: Fields): boolean => veto?.is(answer) === true || answer.action === 'revise';

  return (given, ctx) => {
    const event = given as Fields;
    if (!hasEscapes(event[field])) return call(event, ctx);
    /** Asks about `asked`, and unless the handler says no, goes on with its answer and the text that it leaves. */
    const ask = (asked: Fields, then: (answer: Fields, text: unknown) => unknown): unknown => {
      const next = (raw: unknown): unknown => {
        const answer = (raw === undefined || raw === null ? {} : check(raw)) as Fields;
        return saysNo(answer) ? answer : then(answer, answer[field] ?? asked[field]);
      };
      const raw = call(asked, ctx);
      if (!isThenable(raw) && !isObservable(raw)) return next(raw);
      // On a Sync point that is a failure, which the caller reports.
      if (mode === 'sync') return raw;
      return within(unbounded, () => raw).pipe(
        mergeMap((value) => within(unbounded, () => next(value) as Answer<unknown>)),
      );
    };
    const plain = mapTexts(event[field], unescaped);
    return ask(event, (answer, text) =>
      ask({ ...event, [field]: copy(plain) }, (_, plainText) => {
        const rewritten = mapTexts(plainText, escaped);
        if (alike(plainText, plain) || alike(rewritten, text)) return answer;
        // It masked something that the escapes had hidden. What it masks only in the real text must be masked too.
        return ask({ ...event, [field]: rewritten }, (last, lastText) => ({ ...last, [field]: lastText }));
      }),
    );
  };
}
