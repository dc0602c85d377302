import { createHash } from 'node:crypto';
import type { CallToolResult } from '@modelcontextprotocol/client';
import type { ContentBlock } from '../messages/messages.js';

const LONGEST_NAME = 64;

/** `server__tool`. Where providers would refuse that, it is cleaned, and a hash keeps it apart from its neighbours. */
export function offeredName(server: string, tool: string): string {
  const name = `${server}__${tool}`;
  const clean = name.replace(/[^\w-]/g, '_');
  if (clean === name && name.length <= LONGEST_NAME) return name;
  return `${clean.slice(0, LONGEST_NAME - 7)}_${createHash('sha256').update(name).digest('hex').slice(0, 6)}`;
}

const text = (text: string): ContentBlock => ({ type: 'text', text });

/** A model reads text and a few kinds of image. Anything else is named, so that it knows that there was more. */
function toBlock(block: CallToolResult['content'][number]): ContentBlock {
  if (block.type === 'text') return text(block.text);
  if (block.type === 'resource_link') return text(`[Resource ${block.name}: ${block.uri}]`);
  if (block.type === 'resource') {
    const { resource } = block;
    return text('text' in resource ? resource.text : `[Binary resource ${resource.uri}, not shown]`);
  }
  const { data, mimeType } = block;
  return /^image\/(png|jpeg|gif|webp)$/.test(mimeType)
    ? { type: 'image', data, mimeType }
    : text(`[${mimeType}, not shown]`);
}

export function toOutput({ content, isError, structuredContent }: CallToolResult): object {
  const blocks =
    content.length > 0
      ? content.map(toBlock)
      : [text(structuredContent === undefined ? '' : JSON.stringify(structuredContent))];
  return { content: blocks, isError, details: structuredContent };
}
