// An approval request as a chat shows it.
import type { ApprovalRequest } from '../../guard/turn/events.js';
import type { ApprovalDecision } from '../../hooks/results.js';
import { visible } from '../../messages/printable.js';
import { markOf } from '../queue/whereabouts.js';
import type { ChatButton } from './channel.js';
import type { Writer } from './writer.js';

const WORDS: Record<ApprovalDecision, { readonly label: string; readonly done: string }> = {
  'allow-once': { label: 'Allow once', done: 'Allowed' },
  'allow-always': { label: 'Always allow', done: 'Always allowed' },
  deny: { label: 'Deny', done: 'Denied' },
};

/** A text of this length is never shortened, so that an address or an account number is always shown whole. */
const ALWAYS_WHOLE = 100;
const UNSHOWN = 'Its arguments cannot be shown here, so allow it on /api/approvals.';

type Room = Pick<Writer, 'maxChars' | 'sizeOf'>;
type Shorten = (text: string) => string;

/** Keeps `most` characters, from both ends. */
export function shortened(text: string, most: number): string {
  const head = text.slice(0, Math.ceil(most / 2)).replace(/[\ud800-\udbff]$/, '');
  const tail = text.slice(text.length - Math.floor(most / 2)).replace(/^[\udc00-\udfff]/, '');
  const short = `${head}[…${text.length - head.length - tail.length} characters left out…]${tail}`;
  return text.length > most && short.length < text.length ? short : text;
}

/** The lines as one message, with the longest texts shortened as little as will do, and none to less than `least`. */
function fitted(room: Room, least: number, linesOf: (shorten: Shorten) => (string | undefined)[]): string | undefined {
  const within = (most: number): string | undefined => {
    // A hidden character or a line break in a title could make one call look like another.
    const text = linesOf((whole) => shortened(whole, most))
      .flatMap((line) => (line ? visible(line) : []))
      .join('\n');
    return text.length <= room.maxChars && room.sizeOf(text) <= room.maxChars ? text : undefined;
  };
  const whole = within(room.maxChars);
  if (whole !== undefined) return whole;
  let best = within(least);
  for (let [fits, over] = [least, room.maxChars]; best !== undefined && over - fits > 1;) {
    const most = Math.floor((fits + over) / 2);
    const text = within(most);
    if (text === undefined) over = most;
    else [fits, best] = [most, text];
  }
  return best;
}

/** An id may be of any length, and a button holds 64 bytes. */
export const buttonsFor = ({
  id,
  allowedDecisions,
}: ApprovalRequest): (ChatButton & { decision: ApprovalDecision })[] =>
  allowedDecisions.map((decision) => ({
    decision,
    label: WORDS[decision].label,
    data: `${decision}:${markOf(id)}`,
  }));

/** The mark of the approval that a button is for. */
export const markIn = (data: string): string => data.slice(data.indexOf(':') + 1);

/** Nobody is offered to allow a call without seeing each of its arguments. `where` is a line on who asks. */
export function questionFor(
  room: Room,
  request: ApprovalRequest,
  where?: string,
): { readonly text: string; readonly buttons: readonly ChatButton[] } {
  const { title, toolName, description } = { ...request, ...request.shown };
  const around = (shorten: Shorten, middle: string): (string | undefined)[] => [
    `Approval needed: ${shorten(title)}`,
    where && shorten(where),
    `Tool: ${toolName}`,
    middle,
    ...shorten(description).split(/\r?\n/),
  ];
  // Its `params` are raw, and a guard may have put a secret there.
  const { shownParams } = request;
  const text =
    shownParams &&
    fitted(room, ALWAYS_WHOLE, (shorten) => {
      const each = (_name: string, value: unknown): unknown => (typeof value === 'string' ? shorten(value) : value);
      return around(shorten, `Arguments: ${JSON.stringify(shownParams, each)}`);
    });
  const offered = buttonsFor(request).filter(({ decision }) => text !== undefined || decision === 'deny');
  return {
    text: text ?? fitted(room, 0, (shorten) => around(shorten, UNSHOWN)) ?? 'Approval needed',
    buttons: offered.map(({ label, data }) => ({ label, data })),
  };
}

/** What takes the question's place. */
export function closingText(room: Room, request: ApprovalRequest, decision?: ApprovalDecision): string {
  const { title, toolName } = { ...request, ...request.shown };
  const done = decision ? WORDS[decision].done : 'Not answered';
  return fitted(room, 0, (shorten) => [`${done}: ${shorten(title)}`, `Tool: ${toolName}`]) ?? done;
}
