import * as z from 'zod';
import { messageOf } from '../errors/errors.js';

export const textOrRegExp = z.union([z.instanceof(RegExp), z.string().min(1)], 'expected a regular expression');

/** The parts of a text of the form `/source/flags`. */
export function literalIn(text: string): { readonly source: string; readonly flags: string } | undefined {
  const [, source, flags = ''] = /^\/(.+)\/([dgimsuvy]*)$/s.exec(text) ?? [];
  return source === undefined ? undefined : { source, flags };
}

/** Config has no RegExp, so a string is one's source, or `/source/flags`. The copy is neither global nor sticky. */
export function toRegExp(given: RegExp | string, ctx: z.RefinementCtx): RegExp {
  const { source, flags } = literalIn(String(given)) ?? { source: given, flags: '' };
  try {
    return new RegExp(source, flags.replace(/[gy]/g, ''));
  } catch (error) {
    ctx.addIssue(messageOf(error));
    return z.NEVER;
  }
}

/** One value or a list of them, as a list that is not empty. */
export const oneOrMore = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> =>
  z.preprocess((given) => (Array.isArray(given) ? (given as unknown[]) : [given]), z.array(item).min(1));
