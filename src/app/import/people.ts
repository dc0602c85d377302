// Who a bot hears, and who its owners are. In doubt, nobody is added.
import * as z from 'zod';
import type { Section } from '../../openclaw/import/section.js';
import type { Source } from '../../openclaw/import/source.js';

const PLATFORMS = {
  telegram: { prefix: /^(telegram|tg):/i, id: /^\d+$/ },
  discord: { prefix: /^(discord:)?(user:)?/i, id: /^\d+$/ },
  slack: { prefix: /^(slack:)?(user:)?/i, id: /^[UW][A-Z\d]+$/ },
};

export type Platform = keyof typeof PLATFORMS;

export const isPlatform = (name: string): name is Platform => Object.hasOwn(PLATFORMS, name);

const ANYONE = '*';
/** A longer number has lost its last digits, and would be someone else's id. */
const entry = z.union([z.string().trim(), z.int().transform(String)], 'Write an id this long in quotes');

function idIn({ variables }: Source, platform: Platform, text: string): string | undefined {
  const { prefix, id } = PLATFORMS[platform];
  const bare = text.replace(prefix, '');
  const isVariable = /^\$\{\w+\}$/.test(variables.expand(bare));
  return isVariable || id.test(variables.expand(bare)) ? bare : undefined;
}

function peopleIn(source: Source, platform: Platform, list: Section, nested = false): string[] {
  if (list.items.length === 0) list.texts();
  return list.items.flatMap((item) => {
    const text = item.take(entry);
    if (text === undefined || text === ANYONE) return text ?? [];
    const group = source.root.at('accessGroups', /^accessGroup:(.*)/.exec(text)?.[1] ?? '');
    if (nested || group.at('type').text() !== 'message.senders')
      return idIn(source, platform, text) ?? item.leave(`It is not the id of a person on ${platform}`) ?? [];
    return [ANYONE, platform].flatMap((key) => peopleIn(source, platform, group.at('members', key), true));
  });
}

/** Undefined if the config does not say who commands. */
function namedOwners(source: Source, platform: Platform): string[] | undefined {
  const commands = source.root.at('commands');
  const owners = commands.at('ownerAllowFrom').items;
  // One list serves all platforms, so an entry that is not for this one is no mistake.
  const ofPlatform = owners.flatMap((item) => {
    const id = idIn(source, platform, entry.safeParse(item.value).data ?? '');
    return id ? (item.take(entry), id) : [];
  });
  if (owners.length > 0) return ofPlatform;
  const list = [platform, ANYONE].map((key) => commands.at('allowFrom', key)).find(({ given }) => given);
  return list ? peopleIn(source, platform, list) : commands.at('allowFrom').given ? [] : undefined;
}

/** `layers` are an account and the channel that it inherits from, or the channel alone. `name` is its key in the new config. */
export function peopleFrom(
  source: Source,
  platform: Platform,
  layers: readonly Section[],
  name: string,
): { allowFrom: string[]; owners: string[] } {
  const given = (...paths: (readonly [string, ...string[]])[]): Section[] =>
    layers.flatMap((layer) => paths.map((path) => layer.at(...path)).find(({ given }) => given) ?? []);
  const policy = given(['dmPolicy'], ['dm', 'policy'])[0]?.text() ?? 'pairing';
  const lists = given(['allowFrom'], ['dm', 'allowFrom']);
  if (policy === 'disabled' || given(['dm', 'enabled'])[0]?.flag() === false) {
    for (const list of lists) list.leave('Direct messages were off, and here one list is for groups and for those');
    return { allowFrom: [], owners: [] };
  }
  const all = lists.map((list) => peopleIn(source, platform, list));
  const isOpen = policy === 'open' && all.length > 0 && all.every((list) => list.includes(ANYONE));
  const listed = (all[0] ?? []).filter((id) => id !== ANYONE);
  if (!isOpen)
    for (const item of lists[0]?.items ?? []) if (item.value === ANYONE) item.leave('The bot was not open to everyone');

  // An owner is shown the memory and answers approvals, so one is assumed only where one person is heard.
  const assumed = !isOpen && listed.length === 1 ? listed : [];
  const named = (namedOwners(source, platform) ?? assumed).filter((id) => id !== ANYONE);
  // Pairing, which the config does not show, is how an owner usually comes to be heard.
  const owners = named.filter((id) => isOpen || policy === 'pairing' || listed.includes(id));
  if (isOpen) return { allowFrom: [ANYONE], owners };
  if (owners.some((id) => !listed.includes(id)))
    source.toDo.push(`Check ${name}.allowFrom. Its owners were added to it, though they may never have been paired`);
  return { allowFrom: [...new Set([...listed, ...owners])], owners };
}
