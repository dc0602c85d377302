// What a tool gives, as text for the guards and as a value again.
import { noop, of, reduce, type Observable } from 'rxjs';
import { isPlain } from '../async/context.js';
import type { GuardedTurn, TextOptions, ToolCall } from '../guard/index.js';
import { alike } from '../hooks/trace.js';
import { jsonOf } from '../messages/json-text.js';
import { parsed } from '../messages/json.js';
import { textOf } from '../messages/messages.js';
import type { JsonSchema, Schema } from '../messages/schema.js';

export const textOfValue = (value: unknown): string => (typeof value === 'string' ? value : jsonOf(value));

/** The very value if the guards left its text, `own`, alone. Data stays data for as long as it is JSON. */
export const valueLeft = (text: string, raw: unknown, own = textOfValue(raw)): unknown =>
  text === own ? raw : typeof raw === 'string' ? text : (parsed(text) ?? text);

/** Cold: emits what the outbound guards leave of a text that does not stream. */
export const guardedWhole = (guard: GuardedTurn, text: string, options?: TextOptions): Observable<string> =>
  of(text).pipe(
    guard.text({ whole: true, ...options }),
    reduce((all, piece) => all + piece, ''),
  );

/** `input` gives the JSON Schema, by which a number or a list that was written as a string is read. */
export const schemaThat = (validate: Schema['~standard']['validate'], input?: () => JsonSchema): Schema => ({
  '~standard': { vendor: 'turnstream', validate, jsonSchema: input && { input } },
});

/** For a tool that parses its arguments again. Guards see them parsed only where a second time changes nothing. */
export const parsedIfStable: typeof schemaThat = (parse, input) =>
  schemaThat(async (value) => {
    const once = await parse(value);
    if (once.issues) return once;
    const twice = isPlain(once.value) && (await parse(once.value));
    return twice && !twice.issues && alike(twice.value, once.value) ? once : { value };
  }, input);

/** What a tool writes to its host while it runs. */
export class Progress {
  /** Settles once all so far has been sent, which must be before the result is. */
  sent: Promise<void> = Promise.resolve();

  constructor(
    private readonly guard: GuardedTurn,
    private readonly call: ToolCall,
  ) {}

  /** What is blocked, or comes after the call's end, is dropped. A tool need not wait for a write, so none rejects. */
  screened(send: (value: unknown) => unknown): (raw: unknown) => Promise<void> {
    return (raw) => {
      const own = textOfValue(raw);
      const screen = async (): Promise<void> => {
        const { status, result } = await this.guard.screenProgress(this.call, own);
        if (status === 'ok') await send(valueLeft(textOf(result), raw, own));
      };
      return (this.sent = this.sent.then(screen).catch(noop));
    };
  }
}
