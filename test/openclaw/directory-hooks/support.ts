export const hookMd = (name: string, openclaw: object) =>
  `---\nname: ${name}\ndescription: A test hook\nmetadata: ${JSON.stringify({ openclaw })}\n---\n\n# ${name}\n`;

/** The files of a hook in the folder `dir`, which it is named after. */
export const hook = (dir: string, openclaw: object, handler = '() => {}') => ({
  [`${dir}/HOOK.md`]: hookMd(dir.split('/').at(-1)!, openclaw),
  [`${dir}/handler.ts`]: `export default ${handler};`,
});

/** A hook that answers `/new` with a text. */
export const greeter = (dir: string, text: string, more = {}) =>
  hook(dir, { events: ['command:new'], ...more }, `(event: { messages: string[] }) => event.messages.push('${text}')`);
