import type { Delivery } from '../../../guard/outbound/deliver.js';
import type { ChannelConfig } from './config.js';

/** Slack advises at most 4,000 characters in `text`. Discord refuses more than 2,000 in `content`. */
const SLACK_CHARS = 4000;
export const DISCORD_CHARS = 2000;
const DISCORD_SUPPRESS_EMBEDS = 1 << 2;

/** Every Slack mention and link is written in angle brackets. */
export const escapeSlack = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** Discord has no switch for its markdown, but shows any punctuation that follows a backslash as it is. */
export const escapeDiscord = (text: string): string =>
  text
    .replace(/[\\*_~`|<>#[\]@]|:(?=\S)/g, '\\$&')
    .replace(/^([ \t]*)([-+])/gm, '$1\\$2')
    .replace(/^([ \t]*\d+)\./gm, '$1\\.');

/** Cuts before escaping, so that no escape is cut in two: at a line's or a word's end, if one is near. */
export function pieces(text: string, most: number, sizeOf: (text: string) => number): string[] {
  const found: string[] = [];
  for (let at = 0; at < text.length;) {
    let piece = text.slice(at, at + most);
    // Two units are one character at least, so that the cutting ends whatever `sizeOf` says.
    for (let size; piece.length > 2 && (size = sizeOf(piece)) > most;) {
      piece = piece.slice(0, Math.max((piece.length * most) / size, 2));
    }
    if (at + piece.length < text.length) {
      const end = [piece.lastIndexOf('\n'), piece.lastIndexOf(' ')].find((index) => index > piece.length / 2);
      piece = end === undefined ? piece.replace(/[\ud800-\udbff]$/, '') : piece.slice(0, end + 1);
    }
    at += piece.length;
    // Every service refuses a message that is blank.
    if (piece.trim() !== '') found.push(piece);
  }
  return found;
}

const escapedPieces = (text: string, most: number, escape: (text: string) => string): string[] =>
  pieces(text, most, (piece) => escape(piece).length).map(escape);

const CUT_SHORT = {
  length: '[This reply was cut short: the model reached its limit of output.]',
  refusal: '[This reply was cut short by the provider of the model.]',
};

/** A message as people read it. They are shown no media of ours, so they get the addresses. */
export function textFor({ content, payload: { mediaUrl, mediaUrls = [] }, stopReason }: Delivery): string {
  return [content, ...new Set([mediaUrl, ...mediaUrls]), stopReason && CUT_SHORT[stopReason]]
    .filter(Boolean)
    .join('\n');
}

/** The bodies that one message is posted as, in order. */
export const FORMATS: Record<NonNullable<ChannelConfig['type']>, (message: Delivery) => readonly object[]> = {
  json: ({ messageId, runId, sessionKey, kind, channel, to, content, payload, stopReason }) => [
    { messageId, runId, sessionKey, kind, channel, to, content, payload, stopReason },
  ],
  slack: (message) =>
    escapedPieces(textFor(message), SLACK_CHARS, escapeSlack).map((text) => ({
      text,
      mrkdwn: false,
      link_names: false,
      unfurl_links: false,
      unfurl_media: false,
    })),
  discord: (message) =>
    escapedPieces(textFor(message), DISCORD_CHARS, escapeDiscord).map((text) => ({
      content: text,
      allowed_mentions: { parse: [] },
      flags: DISCORD_SUPPRESS_EMBEDS,
    })),
};
