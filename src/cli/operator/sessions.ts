import { attempt, UserError } from '../../errors/errors.js';
import type { Forgotten } from '../../gateway/upkeep/forget.js';
import type { AgentMessage, AssistantBlock, ContentBlock } from '../../messages/messages.js';
import { printable, visible } from '../../messages/printable.js';
import type { SessionInfo } from '../../sessions/store.js';
import { Screen } from '../screen.js';
import { withApi } from './api.js';
import { keyText, print, printJson, table, timeText, type Flags } from './print.js';

function keyOf(given: string, { quoted }: Flags): string {
  if (!quoted) return given;
  const key = attempt<unknown>(() => JSON.parse(given));
  if (typeof key === 'string') return key;
  throw new UserError(`With --quoted, give the key as a JSON string, as in '"ada\\u0000"'`);
}

function blockText(block: ContentBlock | AssistantBlock): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'thinking') return `[thinking] ${block.thinking}`;
  if (block.type === 'toolCall') return `[call] ${block.name} ${JSON.stringify(block.arguments)}`;
  return `[${block.type}] ${block.mimeType}`;
}

/** The text is indented, so that none of it can pose as another message. */
function messageLines(message: AgentMessage): string[] {
  const content = message.role === 'compactionSummary' ? message.summary : message.content;
  const text = typeof content === 'string' ? content : content.map(blockText).join('\n');
  const who = message.role === 'toolResult' ? `${message.role} ${message.toolName}` : message.role;
  const lines = printable(text).split('\n');
  return [`${timeText(message.timestamp)} ${visible(who)}`, ...lines.map((line) => `  ${line}`)];
}

export async function list(flags: Flags): Promise<void> {
  const query = flags.prefix === undefined ? undefined : { prefix: flags.prefix };
  const sessions = await withApi(flags, (api) => api.all<SessionInfo>('/api/sessions', 'sessions', query));
  sessions.sort((one, other) => other.updatedAt - one.updatedAt);
  if (flags.json) return printJson(sessions);
  const rows = sessions.map(({ sessionKey, updatedAt }) => [timeText(updatedAt), keyText(sessionKey)]);
  print(rows.length > 0 ? table([['UPDATED', 'SESSION'], ...rows]) : ['No sessions.']);
}

export async function show(key: string, flags: Flags): Promise<void> {
  const body = { sessionKey: keyOf(key, flags), view: flags.modelView ? 'model' : 'shown' };
  const { messages } = await withApi(flags, (api) =>
    api.post<{ messages: AgentMessage[] }>('/api/sessions/history', body),
  );
  if (flags.json) printJson(messages);
  else print(messages.flatMap(messageLines));
  if (messages.length > 0) return;
  console.error(`There are no messages in ${keyText(body.sessionKey)}`);
  process.exitCode = 1;
}

export async function forget(key: string, flags: Flags): Promise<void> {
  const sessionKey = keyOf(key, flags);
  // Plugins delete their own data on `session_end`. They may also print, or leave a timer running.
  const screen = new Screen();
  const { sessions, runs, systemEvents, unreached } = await withApi(
    flags,
    (api) => api.post<Forgotten>('/api/sessions/forget', { sessionKey }),
    ['plugins', 'directory-hooks'],
  ).finally(() => screen.exitSoon());
  if (flags.json) printJson({ sessions, runs, systemEvents, unreached });
  if (sessions.length + runs + systemEvents === 0) {
    console.error(`Nothing was found of ${keyText(sessionKey)}. See: turnstream sessions list`);
    process.exitCode = 1;
  } else if (!flags.json) {
    print([
      `Deleted: sessions ${sessions.length}, runs ${runs}, system events ${systemEvents}`,
      ...sessions.map((one) => `  ${keyText(one)}`),
      'Not reached:',
      ...table(unreached.map(({ kind, where }) => [`  ${kind}`, where])),
    ]);
  }
}
